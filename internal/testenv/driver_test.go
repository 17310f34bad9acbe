package testenv

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

func TestCallsLosesNoneThatIsLoggedMeanwhile(t *testing.T) {
	m := &Machine{dir: t.TempDir()}
	var want, got []string
	for i := range 2000 {
		want = append(want, fmt.Sprint("call ", i))
	}
	ended := make(chan error, 1)
	go func() { ended <- logAsTheDriverDoes(m.Log(), want) }()
	for len(ended) == 0 {
		got = append(got, m.Calls()...)
	}
	Must(t, <-ended)
	if got = append(got, m.Calls()...); !slices.Equal(got, want) {
		t.Errorf("got %d calls of %d", len(got), len(want))
	}
}

func logAsTheDriverDoes(path string, calls []string) error {
	for _, call := range calls {
		log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintln(log, call) // the caller sees a call that is missing
		if err := log.Close(); err != nil {
			return err
		}
	}
	return nil
}
