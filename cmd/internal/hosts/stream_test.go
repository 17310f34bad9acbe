package hosts

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpusql/gpusql/internal/testenv"
)

// slowWriter takes so long over each write that the stream's patience is over before the next read.
type slowWriter struct {
	text    strings.Builder
	writing chan struct{}
}

func (w *slowWriter) Write(p []byte) (int, error) {
	w.writing <- struct{}{}
	time.Sleep(50 * time.Millisecond)
	return w.text.Write(p)
}

func TestAStreamThatStaysOpenLosesNothing(t *testing.T) {
	got := &slowWriter{writing: make(chan struct{}, 2)}
	s, err := newStream(got)
	testenv.Must(t, err)
	helper, err := unix.Dup(int(s.input.Fd()))
	testenv.Must(t, err)
	defer unix.Close(helper)
	_, _ = s.input.WriteString("first ")
	<-got.writing
	_, _ = s.input.WriteString("last")
	s.finish(0)
	if got.text.String() != "first last" {
		t.Errorf("got %q", got.text.String())
	}
}
