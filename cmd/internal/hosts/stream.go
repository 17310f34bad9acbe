package hosts

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// lingering is how long a stream may stay open after its command has ended, as ssh's ControlPersist keeps one.
const lingering = time.Second

// stream copies one of a command's outputs. exec.Cmd's WaitDelay would not serve: on a
// busy machine its time can pass before the copy has had a turn, and the output is then lost.
type stream struct {
	input, output *os.File // the command's end, and ours
	to            io.Writer
	copied        chan error
}

func newStream(to io.Writer) (*stream, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &stream{input, output, to, make(chan error, 1)}
	go func() {
		_, err := io.Copy(to, output)
		s.copied <- err
	}()
	return s, nil
}

// finish is called once the command has ended, and returns when all that it wrote has been copied.
func (s *stream) finish(patience time.Duration) {
	defer s.output.Close()
	_ = s.input.Close()
	_ = s.output.SetReadDeadline(time.Now().Add(patience)) // a pipe always takes one
	if err := <-s.copied; !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	_ = s.output.SetReadDeadline(time.Time{})
	waiting, _ := unix.IoctlGetInt(int(s.output.Fd()), unix.TIOCINQ)
	_, _ = io.CopyN(s.to, s.output, int64(waiting)) // the writer tells of its own failure
}

// run runs a command, and copies all of its two outputs.
func run(c *exec.Cmd, stdout, stderr io.Writer) error {
	out, err := newStream(stdout)
	if err != nil {
		return err
	}
	defer out.finish(lingering)
	complaints, err := newStream(stderr)
	if err != nil {
		return err
	}
	defer complaints.finish(lingering)
	c.Stdout, c.Stderr = out.input, complaints.input
	return c.Run()
}
