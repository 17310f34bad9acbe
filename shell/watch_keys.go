package shell

import (
	"bytes"
	"context"
	"os"

	"golang.org/x/sys/unix"
)

// untilQ returns a context that ends when q is pressed on a terminal.
// stop gives the terminal back, and reports whether it was.
func untilQ(ctx context.Context, terminal *os.File) (_ context.Context, stop func() (pressed bool)) {
	fd := int(terminal.Fd())
	usual, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return ctx, func() bool { return false }
	}
	keys := *usual
	keys.Lflag &^= unix.ICANON | unix.ECHO // but Ctrl-C is still a signal
	keys.Cc[unix.VMIN], keys.Cc[unix.VTIME] = 1, 0
	take := func() {
		if now, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil && now.Lflag != keys.Lflag {
			_ = unix.IoctlSetTermios(fd, unix.TCSETS, &keys)
		}
	}
	take()
	ctx, cancel := context.WithCancel(ctx)
	pressed := make(chan bool)
	go func() {
		// A read that blocked could not be ended, and would take the prompt's first key.
		const pollMilliseconds = 50
		key := make([]byte, 1)
		for ctx.Err() == nil && !bytes.EqualFold(key, []byte("q")) {
			take() // after Ctrl-Z, the user's shell has had the terminal
			if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, pollMilliseconds); n > 0 {
				if n, _ := terminal.Read(key); n == 0 {
					break
				}
			}
		}
		byKey := ctx.Err() == nil
		cancel()
		pressed <- byKey
	}()
	return ctx, func() bool {
		cancel()
		defer unix.IoctlSetTermios(fd, unix.TCSETS, usual) //nolint:errcheck // the terminal may have gone
		return <-pressed
	}
}
