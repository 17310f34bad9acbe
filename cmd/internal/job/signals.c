// Passes signals on to the job. It is in C because only siginfo_t tells one that the
// terminal sent, which the job has had too, from one that was sent to us alone.
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int job, early_signal, interrupted_at_terminal;

static void pass_on(int number, siginfo_t *from, void *context) {
  (void)context;
  int saved_errno = errno, pid = job;
  // A hang-up goes only to the leader of the session, which may be us.
  int ours_alone = from->si_code == SI_KERNEL ? number == SIGHUP && getsid(0) == getpid() : from->si_pid != pid;
  if (pid > 0 && ours_alone) kill(pid, number);
  if (number == SIGINT && from->si_code == SI_KERNEL) interrupted_at_terminal = 1;
  if (pid == 0) early_signal = number;
  if (number == SIGTSTP) { // we stop too, so that the shell sees it
    struct sigaction ours;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
  }
  errno = saved_errno;
}

// One that was ignored at our start, as under nohup, stays so for the job.
void gpusql_catch_signals(void) {
  static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT};
  struct sigaction old, ours = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER};
  for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
    if (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN) sigaction(numbers[i], &ours, NULL);
}

// pid is -1 once the job has ended.
void gpusql_send_signals_to(int pid) {
  job = pid;
  int missed = atomic_exchange(&early_signal, 0);
  if (pid > 0 && missed && missed != SIGTSTP) kill(pid, missed);
}

// A shell on our terminal ends a loop or a script at Ctrl-C only if its child dies of that signal too.
void gpusql_die_if_interrupted(void) {
  if (!interrupted_at_terminal || getsid(0) == getpid()) return;
  signal(SIGINT, SIG_DFL);
  raise(SIGINT);
}
