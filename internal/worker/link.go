package worker

import (
	"bufio"
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpusql/gpusql/internal/wire"
)

type socket interface {
	io.ReadWriteCloser
	syscall.Conn
	SetDeadline(time.Time) error
}

// link is a host's connection to one worker.
type link struct {
	socket
	input *bufio.Reader
	pid   int
}

func newLink(s socket, pid int) *link { return &link{s, bufio.NewReader(s), pid} }

var errLeft = errors.New("the worker has left")

// exchange sends a request, if there is one, and waits for a message. A
// cancelled ctx ends the wait and spoils the link; ctx's deadline is the worker's to keep.
func (l *link) exchange(ctx context.Context, request []byte, patience time.Duration) (string, error) {
	if err := l.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			_ = l.SetDeadline(time.Unix(0, 0))
		}
	})()
	var err error
	if request != nil {
		err = wire.WriteFrame(l, request)
	}
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return "", errLeft
	}
	var message string
	if err == nil {
		message, err = wire.ReadFrame(l.input)
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return "", ctx.Err()
	case message == string(wire.KindBye):
		return "", errLeft
	default:
		return message, err
	}
}

// greet waits for the worker's hello.
func (l *link) greet(ctx context.Context, patience time.Duration) (wire.Hello, error) {
	message, err := l.exchange(ctx, nil, patience)
	if err != nil {
		return wire.Hello{}, err
	}
	hello, err := wire.DecodeHello(message)
	if err == nil && hello.Problem != "" {
		err = errors.New(hello.Problem)
	}
	return hello, err
}

// tell sends a request that has no reply. A worker that misses it has left anyway.
func (l *link) tell(request wire.Request) {
	_ = l.SetDeadline(time.Now().Add(grace))
	_ = wire.WriteFrame(l, request.Encode())
}

// kill is for a worker that holds its socket open but does not answer, so its
// number is still its own. The number is 0 if it is in another PID namespace.
func (l *link) kill() {
	if l.pid > 0 {
		_ = unix.Kill(l.pid, unix.SIGKILL)
	}
}
