package cli

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// Progress keeps one line on standard error up to date, if that is a terminal.
type Progress struct{ shown time.Time }

// Show replaces the line, at most ten times a second.
func (p *Progress) Show(format string, args ...any) {
	if time.Since(p.shown) >= 100*time.Millisecond && term.IsTerminal(int(os.Stderr.Fd())) {
		p.shown = time.Now()
		fmt.Fprintf(os.Stderr, "\r\x1b[K"+format, args...)
	}
}

// Clear removes the line.
func (p *Progress) Clear() {
	if !p.shown.IsZero() {
		p.shown = time.Time{}
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

// Done replaces the line, if there was one, with a last word.
func (p *Progress) Done(format string, args ...any) {
	if !p.shown.IsZero() {
		p.Clear()
		Warn(format, args...)
	}
}
