package shell

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/gpusql/gpusql/internal/interval"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/schema/table"
)

// Watch repeats work until it fails or ctx ends. A table on a terminal is
// redrawn in place; anything else is appended, with one header.
func (s *Shell) Watch(ctx context.Context, period time.Duration, work func() error) error {
	header := s.out.settings.Header
	defer func() { s.out.settings.Header = header }()
	return interval.Every(ctx, period, func() (bool, error) {
		format := s.out.settings.Format
		if !s.out.terminal() || format != render.Table && format != render.Line {
			err := work()
			if s.out.settings.Format != render.Table {
				s.out.settings.Header = new(false)
			}
			return true, err
		}
		frame := new(bytes.Buffer) // drawn whole, so that it does not flicker
		fmt.Fprintf(frame, "\x1b[H\x1b[JEvery %v, at %s. Ctrl-C stops.\n", period, time.Now().Format(time.TimeOnly))
		s.out.frame = frame
		err := work()
		if s.out.frame = nil; err == nil {
			_, err = frame.WriteTo(s.out.file)
		}
		return true, err
	})
}

var errNoQuery = errorOf(ErrUsage, "the SQL has no statement that returns rows")

// tally counts rows on their way to the output, and drops an empty box.
type tally struct {
	sink
	rows  *int
	quiet bool
}

func (t *tally) Row(row []table.Value) error {
	*t.rows++
	t.quiet = false
	return t.sink.Row(row)
}

func (t *tally) End() error {
	if t.quiet {
		return nil
	}
	return t.sink.End()
}

// Count runs a script as Run does, and returns the number of rows it wrote.
func (s *Shell) Count(ctx context.Context, source Script) (rows int, err error) {
	queried := false
	s.observe = func(columns []string) sink {
		queried = true
		return &tally{render.New(s.out.writer(), columns, s.out.options()), &rows, s.out.settings.Format == render.Table}
	}
	defer func() { s.observe = nil }()
	if err = s.Run(ctx, source); err == nil && !queried {
		err = errNoQuery
	}
	return rows, err
}

// firstValue keeps the first value of a result.
type firstValue struct {
	value table.Value
	seen  bool
}

func (f *firstValue) Row(row []table.Value) error {
	if !f.seen {
		f.value, f.seen = row[0], true
	}
	return nil
}

func (*firstValue) End() error   { return nil }
func (*firstValue) Abort() error { return nil }

// Holds runs a script without output, and reports whether the first value of its
// last result is true in SQL's sense. No row is false.
func (s *Shell) Holds(ctx context.Context, source Script) (bool, error) {
	var last *firstValue
	s.observe = func([]string) sink {
		last = new(firstValue)
		return last
	}
	defer func() { s.observe = nil }()
	if err := s.Run(ctx, source); err != nil {
		return false, err
	}
	if last == nil {
		return false, errNoQuery
	}
	rows, err := s.conn.Query(ctx, "SELECT 1 WHERE ?", last.value)
	return len(rows) > 0, err
}
