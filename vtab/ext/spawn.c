// Starts a worker that is not the host's child, so that it neither blocks the
// host's wait() nor is left to it as a zombie.
#include "ext.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKER_FD = 3, STACK_SIZE = 256 << 10 };

typedef struct {
  const char *program;
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  pid_t pid;
  int error;
} launch;

// go_between is a short-lived process in the host's memory. It copies no page
// tables and runs no fork handlers, and as it has no exit signal, the host's
// SIGCHLD handler and wait() never see it.
static int go_between(void *pointer) {
  launch *l = pointer;
  char *arguments[] = {(char *)l->program, "worker", NULL};
  l->error = posix_spawn(&l->pid, l->program, &l->files, &l->attributes, arguments, environ);
  return 0;
}

static int start(const char *program, int socket, pid_t *pid) {
  launch l = {.program = program, .error = ECHILD};
  sigset_t all, none, before;
  sigfillset(&all);
  sigemptyset(&none);
  posix_spawnattr_init(&l.attributes);
  posix_spawnattr_setflags(&l.attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawnattr_setsigmask(&l.attributes, &none);
  posix_spawnattr_setsigdefault(&l.attributes, &all);
  posix_spawn_file_actions_init(&l.files);
  int error = posix_spawn_file_actions_adddup2(&l.files, socket, WORKER_FD);
  // Holding the host's standard output would keep a shell's $(...) waiting.
  for (int fd = 0; fd < WORKER_FD && !error; fd++)
    error = posix_spawn_file_actions_addopen(&l.files, fd, "/dev/null", O_RDWR, 0);

  char *stack = error ? NULL : malloc(STACK_SIZE);
  if (stack) {
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = clone(go_between, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &l);
    error = between < 0 ? errno : l.error;
    if (between > 0) waitpid(between, NULL, __WALL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
  } else {
    error = ENOMEM;
  }
  free(stack);
  posix_spawn_file_actions_destroy(&l.files);
  posix_spawnattr_destroy(&l.attributes);
  *pid = l.pid;
  return error;
}

// out_of_the_way moves a descriptor above the worker's, in case the host has closed its standard ones.
static int out_of_the_way(int fd) {
  if (fd > WORKER_FD) return fd;
  int moved = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD + 1);
  close(fd);
  return moved;
}

int gpusql_spawn(const char *program, pid_t *pid) {
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) return -1;
  int ours = out_of_the_way(pair[0]), theirs = out_of_the_way(pair[1]);
  int error = ours < 0 || theirs < 0 ? EMFILE : start(program, theirs, pid);
  if (theirs >= 0) close(theirs);
  if (!error) return ours;
  if (ours >= 0) close(ours);
  errno = error;
  return -1;
}
