package shell

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/term"
)

// errPagerLeft ends a statement whose reader has seen enough.
var errPagerLeft = errors.New("the pager was left")

// pager is a terminal that hands a result to the user's pager once it is taller than the screen.
type pager struct {
	terminal *os.File
	program  string
	seen     []byte // while it still fits

	running *exec.Cmd
	input   io.WriteCloser
}

// newPager returns nil if there is none to use. An empty PAGER asks for none.
func newPager(terminal *os.File) *pager {
	program, set := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !set && err == nil {
		program = "less"
	}
	if strings.TrimSpace(program) == "" || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &pager{terminal: terminal, program: program}
}

// height returns a terminal's lines, or 0 if it does not tell.
func height(terminal *os.File) int {
	_, lines, _ := term.GetSize(int(terminal.Fd()))
	return lines
}

func (p *pager) Write(text []byte) (int, error) {
	written := len(text)
	if p.running == nil {
		lines := height(p.terminal)
		if lines == 0 || bytes.Count(p.seen, []byte("\n"))+bytes.Count(text, []byte("\n")) < lines {
			if lines > 0 {
				p.seen = append(p.seen, text...)
			}
			return p.terminal.Write(text)
		}
		if err := p.start(); err != nil {
			return 0, err
		}
		text, p.seen = append(p.seen, text...), nil
	}
	if _, err := p.input.Write(text); err != nil {
		return 0, errPagerLeft
	}
	return written, nil
}

func (p *pager) start() (err error) {
	c := exec.Command("/bin/sh", "-c", p.program)
	c.Stdout, c.Stderr = p.terminal, p.terminal
	// colours, and the text stays; the user's own LESS comes later, and wins
	c.Env = append([]string{"LESS=FRX"}, os.Environ()...)
	if p.input, err = c.StdinPipe(); err == nil {
		err = c.Start()
	}
	if err == nil {
		p.running = c
	}
	return err
}

// finish waits for the user to leave the pager. It fails only if the shell could not find that.
func (p *pager) finish() error {
	const notFound = 127
	c := p.running
	p.running, p.seen = nil, nil
	if c == nil {
		return nil
	}
	_, _ = p.input.Close(), c.Wait()
	if c.ProcessState.ExitCode() == notFound {
		return errors.New("the result was not shown, since PAGER could not be run: correct it, or use .pager off")
	}
	return nil
}
