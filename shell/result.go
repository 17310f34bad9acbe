package shell

import (
	"errors"

	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/schema/table"
)

// sink takes one result.
type sink interface {
	Row([]table.Value) error
	Flush() error
	End() error
	Abort() error
}

// pendingResult begins its sink only with the first row, so that a statement which fails before that writes nothing.
type pendingResult struct {
	shell   *Shell
	columns []string
	sink    sink
}

func (p *pendingResult) begun() sink {
	switch s := p.shell; {
	case p.sink != nil:
	case s.observe != nil:
		p.sink = s.observe(p.columns)
	default:
		p.sink = render.New(s.out.writer(), p.columns, s.out.options())
	}
	return p.sink
}

func (p *pendingResult) row(row []table.Value) error { return p.begun().Row(row) }

func (p *pendingResult) flush() error { return p.begun().Flush() }

// finish ends the result of a statement that ended with err.
func (p *pendingResult) finish(err error) error {
	switch {
	case err != nil && p.sink != nil:
		_ = p.sink.Abort() // the first error is the one to tell
	case err != nil, len(p.columns) == 0:
		return err
	default:
		err = p.begun().End()
	}
	if errors.Is(err, errPagerLeft) {
		err = nil
	}
	return errors.Join(err, p.shell.out.afterResult())
}

// Show writes a result that is already at hand.
func (s *Shell) Show(columns []string, rows [][]table.Value) error {
	result := &pendingResult{shell: s, columns: columns}
	for _, row := range rows {
		if err := result.row(row); err != nil {
			return result.finish(err)
		}
	}
	return result.finish(nil)
}
