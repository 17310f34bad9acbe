package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// Progress keeps one line on standard error up to date, if that is a terminal. It is safe for concurrent use.
type Progress struct {
	mu    sync.Mutex
	shown time.Time
}

// Show replaces the line, at most ten times a second.
func (p *Progress) Show(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.shown) >= 100*time.Millisecond && term.IsTerminal(int(os.Stderr.Fd())) {
		p.shown = time.Now()
		fmt.Fprintf(os.Stderr, "\r\x1b[K"+format, args...)
	}
}

// Clear removes the line, and reports whether there was one.
func (p *Progress) Clear() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown.IsZero() {
		return false
	}
	p.shown = time.Time{}
	fmt.Fprint(os.Stderr, "\r\x1b[K")
	return true
}

// Warn prints a message in the line's place.
func (p *Progress) Warn(format string, args ...any) {
	p.Clear()
	Warn(format, args...)
}

// Done replaces the line, if there was one, with a last word.
func (p *Progress) Done(format string, args ...any) {
	if p.Clear() {
		Warn(format, args...)
	}
}
