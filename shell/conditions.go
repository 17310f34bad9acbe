package shell

import (
	"context"
	"errors"

	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/schema/table"
)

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

// Count runs a script as Run does, and returns the number of rows it wrote. If there
// are none but a GPU could not be read, the error is a [*table.DriverError].
func (s *Shell) Count(ctx context.Context, source Script) (rows int, err error) {
	queried := false
	s.gaps.seen = false
	s.observe = func(columns []string) sink {
		queried = true
		return &tally{render.New(s.out.writer(), columns, s.out.options()), &rows, s.out.settings.Format == render.Table}
	}
	defer func() { s.observe = nil }()
	if err = s.Run(ctx, source); err == nil && !queried {
		err = errNoQuery
	}
	if err == nil && rows == 0 && s.gaps.seen {
		err = &table.DriverError{Err: errors.New("no rows came back, but that proves nothing of what could not be read")}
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

func (*firstValue) Flush() error { return nil }
func (*firstValue) End() error   { return nil }
func (*firstValue) Abort() error { return nil }

// Holds runs a script without output, and reports whether the first value of its
// last result is true in SQL's sense. No row is false, and so is any result for
// which a GPU could not be read.
func (s *Shell) Holds(ctx context.Context, source Script) (bool, error) {
	var last *firstValue
	s.gaps.seen = false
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
	return len(rows) > 0 && !s.gaps.seen, err
}
