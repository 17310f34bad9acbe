// What gpusql exec turns into once its job is ready to start: see job.go. It runs before the Go runtime, and never
// returns to it, so it has no threads, no handlers and next to no memory.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
  // Signals this close together are one sending to many processes, as by timeout, systemd or Slurm.
  TOGETHER_MS = 50,
  MONITOR_MS = 30000, // the most that the monitor may take over its report
  MOST_CLAIMS = 4096,
};

// The signals that were ignored and blocked when the program started, a bit for each from 1 up.
uint64_t gpusql_ignored, gpusql_blocked;
// The standard streams that were closed then, a bit for each from 0 up. Go's runtime opens /dev/null in their place.
int gpusql_closed;

typedef struct {
  char **arguments, **job; // all of the command line, and the job's part
  int monitor, monitor_pid, claim_count, claims[MOST_CLAIMS];
} plan;

// A note goes between the keeper and the holder.
typedef struct {
  enum { SIGNALLED, NOT_STARTED, CHANGED, LINGERING } kind;
  int number; // a signal, or the job's status from waitpid
  pid_t sender;
  int64_t at_ms;
} note;

static int64_t now_ms(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (int64_t)t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

static void tell(int socket, note n) { send(socket, &n, sizeof n, MSG_NOSIGNAL); }

static sigset_t only(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

static void fail(const char *what) {
  int code = errno == ENOENT ? 127 : 126;
  dprintf(STDERR_FILENO, "gpusql: %s: %s\n", what, strerror(errno));
  _exit(code);
}

static void release_claims(plan *p) {
  while (p->claim_count) close(p->claims[--p->claim_count]);
}

static void become_job(plan *p, int keeper) {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (int number = 1; number <= 64; number++) {
    signal(number, gpusql_ignored >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
    if (gpusql_blocked >> (number - 1) & 1) sigaddset(&blocked, number);
  }
  release_claims(p);
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    if (gpusql_closed >> fd & 1) close(fd);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigprocmask(SIG_SETMASK, &blocked, NULL);
  execvp(p->job[0], p->job);
  tell(keeper, (note){.kind = NOT_STARTED});
  fail(p->job[0]);
}

// step_aside lets go of the job's files, and takes a name that a pkill of gpusql does not match, but one of the job
// does.
static void step_aside(plan *p, int keeper) {
  DIR *open = opendir("/proc/self/fd");
  for (struct dirent *entry; open && (entry = readdir(open));) {
    int fd = atoi(entry->d_name), kept = fd == keeper || fd == dirfd(open);
    for (int i = 0; i < p->claim_count; i++) kept |= fd == p->claims[i];
    if (!kept) close(fd);
  }
  if (open) closedir(open);
  size_t room = (size_t)(p->job[0] - p->arguments[0]);
  snprintf(p->arguments[0], room, "%-*s", (int)room, "holder of");
  prctl(PR_SET_NAME, "job-holder");
}

// When the job last had each signal by another way than the keeper.
static int64_t witnessed_ms[NSIG];

// pass_on gives the job a signal that the keeper has had, unless the job has had it too. That is so
// if the holder has, since it shares the job's group and cgroup, and nobody signals it alone.
static void pass_on(note n, pid_t job, pid_t keeper) {
  sigset_t set = only(n.number);
  siginfo_t seen;
  int echo = n.at_ms <= witnessed_ms[n.number] + TOGETHER_MS;
  int witnessed =
      sigtimedwait(&set, &seen, &(struct timespec){0, echo ? 0 : TOGETHER_MS * 1000000}) > 0 && seen.si_pid == n.sender;
  if (witnessed) witnessed_ms[n.number] = now_ms();
  if (!witnessed && !echo) {
    kill(job, n.number);
  } else if (witnessed && getpgrp() == keeper && getpgid(job) == job) {
    kill(-job, n.number); // without us, the group that it has made would have been this one
  }
}

// hold is the job's parent. It stays for as long as any of the job's descendants needs the claims.
static void hold(plan *p, int keeper) {
  pid_t keeper_pid = getppid();
  close(p->monitor);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  int gate[2]; // the job waits until the signals from before its time are forgotten, or one of its own might be too
  pid_t job = pipe2(gate, O_CLOEXEC) ? -1 : fork();
  if (job == 0) {
    close(gate[1]);
    poll(&(struct pollfd){gate[0], POLLIN}, 1, -1);
    become_job(p, keeper);
  }
  if (job < 0) {
    tell(keeper, (note){.kind = NOT_STARTED});
    tell(keeper, (note){CHANGED, W_EXITCODE(126, 0)});
    fail(p->job[0]);
  }
  sigset_t before_the_job, children = only(SIGCHLD);
  sigfillset(&before_the_job);
  sigdelset(&before_the_job, SIGCHLD);
  while (sigtimedwait(&before_the_job, NULL, &(struct timespec){0}) > 0) continue;
  close(gate[1]);
  step_aside(p, keeper);

  struct pollfd waits[] = {{signalfd(-1, &children, SFD_NONBLOCK), POLLIN}, {keeper, POLLIN}};
  int status, ending = -1;
  pid_t changed = 0;
  while (ending < 0) {
    poll(waits, 2, -1);
    note n;
    if (waits[1].revents && recv(keeper, &n, sizeof n, 0) > 0) {
      pass_on(n, job, keeper_pid);
    } else if (waits[1].revents) { // only SIGKILL ends the keeper first
      kill(job, SIGKILL);
      waits[1].fd = -1;
    }
    sigtimedwait(&children, NULL, &(struct timespec){0});
    while ((changed = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
      if (changed != job || getppid() != keeper_pid) {
        if (changed == job && (WIFEXITED(status) || WIFSIGNALED(status))) ending = status;
      } else if (WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP) {
        kill(keeper_pid, SIGSTOP);
      } else if (WIFSTOPPED(status)) {
        tell(keeper, (note){CHANGED, status});
        witnessed_ms[WSTOPSIG(status)] = now_ms(); // a SIGCONT would wipe out our own copy
      } else { // the note comes first, so that a keeper which misses the signal does not then stop
        tell(keeper, (note){CHANGED, __W_CONTINUED});
        kill(keeper_pid, SIGCONT);
        if (!WIFCONTINUED(status)) ending = status;
      }
    }
  }
  int lingers = p->claim_count && changed == 0;
  if (!lingers) release_claims(p);
  tell(keeper, (note){lingers ? LINGERING : CHANGED, ending});
  while (lingers && wait(NULL) > 0) continue;
  _exit(0);
}

// suffer lets a signal take its default course, unless there is news on the socket.
static void suffer(int number, int socket) {
  sigset_t set = only(number);
  signal(number, SIG_DFL);
  raise(number);
  if (poll(&(struct pollfd){socket, POLLIN}, 1, 0) > 0) sigtimedwait(&set, NULL, &(struct timespec){0});
  sigprocmask(SIG_UNBLOCK, &set, NULL);
  sigprocmask(SIG_BLOCK, &set, NULL);
}

// follow stands in for the job until it ends, and returns the note that says how.
static note follow(int holder, pid_t holder_pid, const sigset_t *all, int *started) {
  struct pollfd waits[] = {{signalfd(-1, all, 0), POLLIN}, {holder, POLLIN}};
  for (note n;;) {
    struct signalfd_siginfo got;
    poll(waits, 2, -1);
    int64_t at_ms = now_ms(); // earlier than any note that has not come yet
    poll(waits, 2, 0);
    if (waits[1].revents) {
      ssize_t size = recv(holder, &n, sizeof n, 0);
      if (size < 0 && errno == ECONNRESET) continue; // it left a note of ours unread, and its own are still to come
      if (size <= 0) return (note){CHANGED, SIGKILL};
      if (n.kind == NOT_STARTED) {
        *started = 0;
      } else if (WIFSTOPPED(n.number)) {
        suffer(WSTOPSIG(n.number), holder);
      } else if (!WIFCONTINUED(n.number)) {
        return n;
      }
    } else if (poll(waits, 1, 0) > 0 && read(waits[0].fd, &got, sizeof got) > 0 && (pid_t)got.ssi_pid != holder_pid) {
      if (got.ssi_signo == SIGCONT) kill(holder_pid, SIGCONT); // it may have been stopped with the group
      if (got.ssi_signo != SIGCHLD) tell(holder, (note){SIGNALLED, (int)got.ssi_signo, (pid_t)got.ssi_pid, at_ms});
      while (waitpid(-1, NULL, WNOHANG) > 0) continue;
    }
  }
}

// has_reported tells the monitor how and when the job has ended, and waits for it.
static int has_reported(const plan *p, char outcome) {
  int status = 0;
  int64_t ending[] = {outcome, now_ms()};
  if (send(p->monitor, ending, sizeof ending, MSG_NOSIGNAL) <= 0) return 0;
  if (!poll(&(struct pollfd){p->monitor, POLLIN}, 1, MONITOR_MS)) kill(p->monitor_pid, SIGKILL);
  waitpid(p->monitor_pid, &status, 0);
  return !WIFSIGNALED(status);
}

static void keep(plan *p) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_NAME, "gpusql");
  int pair[2], started = 1;
  pid_t holder = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) ? -1 : fork();
  if (holder < 0) fail(p->job[0]);
  close(pair[holder ? 1 : 0]);
  if (holder == 0) hold(p, pair[1]);
  release_claims(p);
  close(STDIN_FILENO); // or the other end of a pipe would not see the job close its own
  close(STDOUT_FILENO);

  note end = follow(pair[0], holder, &all, &started);
  if (end.kind != LINGERING) waitpid(holder, NULL, 0);
  int reported = p->monitor < 0 || has_reported(p, !started ? 'n' : end.number ? 'f' : 's');
  if (!reported && poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0) // no signal could end a write that blocks
    dprintf(STDERR_FILENO, "gpusql: the process that measured the job ended early, so its figures are not whole\n");
  if (WIFEXITED(end.number)) _exit(WEXITSTATUS(end.number));
  prctl(PR_SET_DUMPABLE, 0); // the job has left the core that matters
  suffer(WTERMSIG(end.number), -1);
  _exit(128 + WTERMSIG(end.number)); // as a container's first process, which no signal of its own can end
}

// GPUSQL_KEEPER has numbers: the count of the job's words, the two sets of signals, the closed streams, the monitor's
// socket and PID, and the claims.
#ifdef __GLIBC__
__attribute__((constructor))
#endif
void gpusql_become_keeper(int argc, char **argv) {
  char *rest = getenv("GPUSQL_KEEPER");
  if (rest) {
    static plan p;
    p.arguments = argv;
    p.job = argv + argc - strtol(rest, &rest, 10);
    gpusql_ignored = strtoull(rest, &rest, 10);
    gpusql_blocked = strtoull(rest, &rest, 10);
    gpusql_closed = (int)strtol(rest, &rest, 10);
    p.monitor = (int)strtol(rest, &rest, 10);
    p.monitor_pid = (int)strtol(rest, &rest, 10);
    while (*rest && p.claim_count < MOST_CLAIMS) p.claims[p.claim_count++] = (int)strtol(rest, &rest, 10);
    unsetenv("GPUSQL_KEEPER");
    keep(&p);
  }
  for (int fd = 0; fd <= STDERR_FILENO; fd++) gpusql_closed |= (fcntl(fd, F_GETFD) < 0) << fd;
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int number = 1; number <= 64; number++) { // before Go replaces them
    struct sigaction action;
    if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN) gpusql_ignored |= 1ULL << (number - 1);
    if (sigismember(&blocked, number) > 0) gpusql_blocked |= 1ULL << (number - 1);
  }
}
