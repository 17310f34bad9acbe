package shell_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/shell"
)

func open(t *testing.T, config shell.Config) *shell.Shell {
	s, err := shell.New(config)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestZeroConfigWorks(t *testing.T) {
	if holds, err := open(t, shell.Config{}).Holds(t.Context(),
		shell.Script{Text: "SELECT count(*) FROM gpu_catalog"}); !holds {
		t.Error(err)
	}
	if _, err := shell.New(shell.Config{Format: "xml"}); !errors.Is(err, shell.ErrUsage) {
		t.Error(err)
	}
}

func TestOwnInputAndOutput(t *testing.T) {
	var output, messages strings.Builder
	input := strings.NewReader("\uFEFFSELECT\r\n1;\r\nSELECT nope;\n.timer on\n.mode csv\nSELECT 2 AS two")
	testenv.Must(t, open(t, shell.Config{Input: input, Output: &output, Messages: &messages}).Interact("hello"))
	if output.String() != "1\ntwo\n2\n" || !strings.Contains(messages.String(), "no such column: nope") ||
		!strings.Contains(messages.String(), "Time: ") {
		t.Errorf("output %q, messages %q", &output, &messages)
	}
}

// The query never ends, so its first row can only be seen if it is written while the query goes on.
func TestReadyRowsAreWrittenAtOnce(t *testing.T) {
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT 'ready' AS x FROM n " +
		"WHERE i = 1"
	for _, format := range render.Formats() {
		reader, writer := io.Pipe()
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			for input := bufio.NewReader(reader); ctx.Err() == nil; {
				if text, _ := input.ReadString('y'); strings.HasSuffix(text, "ready") {
					break
				}
			}
			go io.Copy(io.Discard, reader) //nolint:errcheck // it only drains
		}()
		err := open(t, shell.Config{Output: writer, Format: format}).Run(ctx, shell.Script{Text: endless})
		_ = writer.Close()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", format, err)
		}
	}
}
