// Package job runs a user's command as if nothing stood between it and the shell. That takes three processes:
//
//   - The keeper is the process that the shell started. It stops, goes on and ends as the job does.
//   - The holder is the job's parent. It holds the claims on GPUs until the job's last descendant has ended. It also
//     witnesses signals: the keeper cannot tell one to its whole group, which the job has had, from one to
//     itself alone.
//   - The monitor measures, in a session of its own. Whatever happens to it does not touch the job.
//
// The first two are in keeper.c.
package job

// #include <stdint.h>
// extern uint64_t gpusql_ignored, gpusql_blocked;
// extern int gpusql_closed;
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/internal/claim"
)

// self is this very program, even if its file has since been replaced.
const self = "/proc/self/exe"

// Find returns an error, with the exit code that a shell would give, if a command cannot be run.
func Find(name string) error {
	_, err := exec.LookPath(name)
	switch {
	case err == nil, errors.Is(err, exec.ErrDot): // the user's PATH is the user's choice
		return nil
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return exit.NoCommand.Errorf("%s: no such command", name)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return exit.CannotRun.Errorf("%s: %w", name, err)
}

// endings are the signals that people and schedulers end or prod a job with.
var endings = []syscall.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGPIPE,
}

// KeepIgnoring ignores the signals that were ignored when the program started, which Go's runtime does not.
func KeepIgnoring() {
	for _, number := range endings {
		if C.gpusql_ignored>>(number-1)&1 != 0 {
			signal.Ignore(number)
		}
	}
}

// Job is a command that is ready to start.
type Job struct {
	// Words is how many of this program's last arguments are the command.
	Words       int
	Environment []string
	Claims      []claim.Claim

	monitor *os.File
	pid     int
}

// Set puts variables, each NAME=VALUE, into the job's environment.
func (j *Job) Set(variables ...string) {
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		j.Environment = append(slices.DeleteFunc(j.Environment,
			func(v string) bool { return strings.HasPrefix(v, name+"=") }),
			variable)
	}
}

// StartMonitor runs this program with other arguments. It gets output, unless that is nil, as its standard output,
// and any more files from descriptor 3 on.
func (j *Job) StartMonitor(args []string, output *os.File, more ...*os.File) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "monitor"), os.NewFile(uintptr(pair[1]), "keeper")
	defer theirs.Close()
	c := exec.Cmd{
		Path: self, Args: append([]string{os.Args[0]}, args...), Env: j.Environment,
		Stdin: theirs, Stderr: os.Stderr, ExtraFiles: more, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if output != nil {
		c.Stdout = output
	}
	if err := c.Start(); err != nil {
		return errors.Join(err, ours.Close())
	}
	j.monitor, j.pid = ours, c.Process.Pid
	return nil
}

// Start turns this process into the job's keeper, and so returns only an error.
func (j *Job) Start() error {
	inherited := []int{int(j.monitor.Fd())} // -1 without a monitor
	setting := fmt.Sprint("GPUSQL_KEEPER=", j.Words, C.gpusql_ignored, C.gpusql_blocked, C.gpusql_closed,
		inherited[0], j.pid)
	for _, c := range j.Claims {
		inherited, setting = append(inherited, c.Socket), fmt.Sprint(setting, " ", c.Socket)
	}
	for _, fd := range inherited {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0)
	}
	defer runtime.KeepAlive(j.monitor)
	return syscall.Exec(self, os.Args, append(j.Environment, setting))
}

// Outcome is how a job has ended.
type Outcome byte

// The outcomes, as the keeper sends them.
const (
	Succeeded  Outcome = 's'
	Failed     Outcome = 'f'
	NotStarted Outcome = 'n'
)

// End is how and when a job has ended.
type End struct {
	Outcome Outcome
	At      time.Time
}

// Await is for the monitor. From now on it outlasts a signal to all of the job's processes, as Slurm sends.
func Await() <-chan End {
	for _, number := range endings {
		signal.Ignore(number)
	}
	_ = os.WriteFile("/proc/self/comm", []byte("gpusql-monitor"), 0) // for ps, which would say "exe"
	ended := make(chan End, 1)
	go func() {
		var told struct{ Outcome, MonotonicMs int64 }
		if binary.Read(os.Stdin, binary.NativeEndian, &told) != nil { // the keeper was killed
			ended <- End{Failed, time.Now()}
			return
		}
		var now unix.Timespec // which is later if the monitor was held up
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
		late := time.Duration(now.Nano()/1e6-told.MonotonicMs) * time.Millisecond
		ended <- End{Outcome(told.Outcome), time.Now().Add(-late)}
	}()
	return ended
}
