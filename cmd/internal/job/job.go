// Package job runs a user's command as if nothing stood between it and the shell.
package job

/*
void gpusql_catch_signals(void);
void gpusql_send_signals_to(int pid);
void gpusql_die_if_interrupted(void);
*/
import "C"

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpusql/gpusql/cmd/internal/exit"
)

// Find returns the path of a command, or an error with the exit code that a shell would give.
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil || errors.Is(err, exec.ErrDot) { // the user's PATH is the user's choice
		return path, nil
	}
	return "", startError(name, err)
}

func startError(name string, err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exit.NoCommand.Errorf("%s: no such command", name)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return exit.CannotRun.Errorf("%s: %w", name, err)
}

// Run runs a command on our streams and in our process group, and returns its exit code, which is
// 128 + N after signal N. started is called once it runs. Its orphans become our children, so that all
// its processes stay our descendants. If we are killed outright, so is the command.
func Run(path string, args, environment []string, started func()) (exit.Code, error) {
	runtime.LockOSThread() // the kernel takes the end of this thread for the parent's death
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, orphans merely count as strangers
	C.gpusql_catch_signals()
	attributes := &syscall.ProcAttr{
		Env:   environment,
		Files: []uintptr{uintptr(unix.Stdin), uintptr(unix.Stdout), uintptr(unix.Stderr)},
		Sys:   &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	pid, err := syscall.ForkExec(path, args, attributes)
	if errors.Is(err, syscall.ENOEXEC) { // a script without #!, which execvp would give to sh
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, args[1:]...), attributes)
	}
	if err != nil {
		return 0, startError(args[0], err)
	}
	C.gpusql_send_signals_to(C.int(pid))
	defer C.gpusql_send_signals_to(-1)
	signal.Ignore(syscall.SIGPIPE) // a closed standard error must not cost the exit code
	started()
	for {
		var status unix.WaitStatus
		switch ended, err := unix.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, os.NewSyscallError("wait4", err)
		case ended == pid && status.Signaled():
			return exit.Code(128 + status.Signal()), nil
		case ended == pid:
			return exit.Code(status.ExitStatus()), nil
		}
	}
}

// End returns the error that ends us as the command ended.
func End(code exit.Code) error {
	if code == exit.Interrupted {
		C.gpusql_die_if_interrupted()
	}
	return code.Silently()
}
