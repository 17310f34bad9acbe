// Package shell runs SQL and dot commands from a terminal, a pipe or a file. It
// serves the gpusql command; its Config needs internal types, and other programs
// use package vtab instead.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"time"

	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/script"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema/table"
)

// Config says what a shell works on and how it writes.
type Config struct {
	// Schema is what Attach adds to each connection.
	Schema table.Schema
	Attach func(*sqlite.Conn) error

	Database string // empty for one in memory
	ReadOnly bool
	// Render's Format, if empty, is table on a terminal and list elsewhere.
	Render render.Options
	Params Params
}

// Shell is a connection with its settings.
type Shell struct {
	config Config
	conn   *sqlite.Conn
	params Params
	out    output
	timer  bool
	depth  int    // of .read and .run
	last   string // the last statement, for .watch

	// observe, if set, takes results in place of the output.
	observe func(columns []string) sink
}

// sink takes one result.
type sink interface {
	Row([]table.Value) error
	End() error
	Abort() error
}

// New opens a shell that writes to standard output.
func New(config Config) (*Shell, error) {
	s := &Shell{config: config, params: Params{}, out: newOutput(config.Render)}
	maps.Copy(s.params, config.Params)
	return s, s.open(config.Database, config.ReadOnly)
}

func (s *Shell) open(path string, readOnly bool) error {
	conn, err := sqlite.Open(path, readOnly)
	if err != nil {
		return err
	}
	err = errors.Join(s.config.Attach(conn), conn.AddCommand("fail", 1, func(args []table.Value) (table.Value, error) {
		return table.Value{}, errorOf(ErrFailed, "%s", args[0])
	}))
	if err != nil {
		conn.Close()
		return err
	}
	if s.conn != nil {
		s.conn.Close()
	}
	s.conn = conn
	return nil
}

// Close rolls back an open transaction, with a warning, and closes all files.
func (s *Shell) Close() error {
	if s.conn.InTransaction() {
		s.warn("gpusql: the open transaction was rolled back")
	}
	s.conn.Close()
	return s.out.restore()
}

var errQuit = errors.New("quit")

// Script is SQL to run, and its name in error messages.
type Script struct {
	Name string
	// Text is the script, unless Reader is set.
	Text   string
	Reader io.Reader
}

// Run executes scripts in order, up to the first error or .quit.
func (s *Shell) Run(ctx context.Context, scripts ...Script) error {
	for _, source := range scripts {
		if err := s.run(ctx, source); errors.Is(err, errQuit) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Shell) run(ctx context.Context, source Script) error {
	var splitter script.Splitter
	piece, err := []byte(source.Text), error(nil)
	for {
		items, fault := splitter.Feed(piece)
		finished := source.Reader == nil || errors.Is(err, io.EOF)
		if fault == nil && finished {
			items = append(items, splitter.Finish()...)
		}
		if err := s.execute(ctx, source.Name, items); err != nil {
			return err
		}
		switch {
		case fault != nil:
			return locate(source.Name, splitter.Line(), fault)
		case finished:
			return nil
		case err != nil:
			return err
		}
		piece, err = lazy.Await(ctx, func() ([]byte, error) { // a pipe may never deliver
			buffer := make([]byte, 32<<10)
			n, err := source.Reader.Read(buffer)
			return buffer[:n], err
		})
	}
}

func (s *Shell) execute(ctx context.Context, name string, items []script.Item) error {
	for _, item := range items {
		var err error
		if item.Command {
			err = s.command(ctx, item.Text)
		} else {
			err = s.statement(ctx, item.Text)
		}
		if err != nil {
			return s.explain(ctx, name, item, err)
		}
	}
	return nil
}

func (s *Shell) statement(ctx context.Context, sql string) error {
	s.last = sql
	began := time.Now()
	stmt, rest, err := s.conn.Prepare(sql)
	if err != nil || stmt == nil {
		return err
	}
	defer stmt.Close()
	if err := s.params.bind(stmt); err != nil {
		return err
	}
	err = s.show(stmt.Columns(), func(row func([]table.Value) error) error { return stmt.Run(ctx, row) })
	if s.timer && err == nil {
		fmt.Fprintf(os.Stderr, "Time: %v\n", time.Since(began).Round(time.Microsecond))
	}
	if err == nil && rest != "" { // SQLite has the last word on where a statement ends
		return s.statement(ctx, rest)
	}
	return err
}

// show writes the rows that produce gives. If it fails before the first, nothing is written.
func (s *Shell) show(columns []string, produce func(row func([]table.Value) error) error) error {
	var result sink
	begin := func() {
		if s.observe != nil {
			result = s.observe(columns)
		} else {
			result = render.New(s.out.writer(), columns, s.out.options())
		}
	}
	err := produce(func(row []table.Value) error {
		if result == nil {
			begin()
		}
		return result.Row(row)
	})
	switch {
	case err != nil && result != nil:
		_ = result.Abort() // the first error is the one to tell
	case err != nil, len(columns) == 0:
		return err
	default:
		if result == nil {
			begin()
		}
		err = result.End()
	}
	return errors.Join(err, s.out.afterResult())
}

// Show writes a result that is already at hand.
func (s *Shell) Show(columns []string, rows [][]table.Value) error {
	return s.show(columns, func(visit func([]table.Value) error) error {
		for _, row := range rows {
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
}
