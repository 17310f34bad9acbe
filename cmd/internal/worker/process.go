package worker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

// hostFD is where a worker finds the socket to whoever started it.
const hostFD = 3

// self is this very program, even if its file has since been replaced.
const self = "/proc/self/exe"

// sharedVariable tells a worker to take other hosts too: "IDLE SOCKET".
const sharedVariable = "GPUSQL_WORKER_SHARED"

// build identifies the program's file.
func build() string {
	var file unix.Stat_t
	if unix.Stat(self, &file) != nil {
		return ""
	}
	return fmt.Sprint(file.Dev, file.Ino, file.Size, file.Mtim.Nano())
}

// spawn starts this program as a worker, with gpusql's variables replaced by the given ones.
func spawn(variables ...string) (*link, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[1])
	// Holding our standard output would keep a shell's $(...) waiting, and some
	// driver libraries print to it.
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, unix.Close(pair[0]))
	}
	defer unix.Close(null)
	environment := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GPUSQL_") })
	pid, err := syscall.ForkExec(self, []string{os.Args[0], "worker"}, &syscall.ProcAttr{
		Env:   append(environment, variables...),
		Files: []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(pair[1])},
		Sys:   &syscall.SysProcAttr{Setsid: true}, // Ctrl-C is for us to act on
	})
	if err != nil {
		return nil, errors.Join(err, unix.Close(pair[0]))
	}
	return adopt(pair[0], pid)
}

// adopt takes on a child of ours. Waiting for it takes a thread, which a short command is spared.
func adopt(socket, pid int) (*link, error) {
	time.AfterFunc(time.Second, func() { _, _ = unix.Wait4(pid, nil, 0, nil) })
	return newLink(socket, pid), unix.SetNonblock(socket, true)
}

// ErrNoHost is for a worker that was started by hand.
var ErrNoHost = errors.New("gpusql and its extension start the worker themselves; " +
	"by hand, only `gpusql worker --stop` is of use")

// Serve is a worker's whole life. problem, if not nil, is all that it tells its host.
func Serve(source table.Source, timeout time.Duration, problem error) error {
	if kind, err := unix.GetsockoptInt(hostFD, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return ErrNoHost
	}
	unix.CloseOnExec(hostFD)
	if err := unix.SetNonblock(hostFD, true); err != nil {
		return err
	}
	host := os.NewFile(hostFD, "host")
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0) // for ps, which would say "exe"

	hello := wire.Hello{Build: build(), Timeout: timeout}
	var shared *listener
	if setting := os.Getenv(sharedVariable); problem == nil && setting != "" {
		shared, problem = listen(setting)
	}
	if problem != nil {
		hello.Problem = problem.Error()
		return wire.WriteFrame(host, hello.Encode(table.Schema{}))
	}
	var s *server
	if shared == nil {
		s = newServer(source, hello, privateIdle, lifetime, nil)
	} else {
		s = newServer(source, hello, shared.idle, lifetime, shared.withdraw)
	}
	go s.serve(host)
	if shared != nil {
		go shared.accept(s)
	}
	<-s.done
	return nil
}
