// Package shell runs SQL and dot commands over a [table.Source], as the gpusql
// command does: from a terminal, a pipe, a file or a string.
package shell

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/gpusql/gpusql/internal/fleet"
	"github.com/gpusql/gpusql/internal/gap"
	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/scope"
	"github.com/gpusql/gpusql/internal/script"
	"github.com/gpusql/gpusql/internal/series"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/vtab"
)

// Config says what a shell works on and how it writes. The zero Config is this
// machine, a database in memory, and the process's standard streams.
type Config struct {
	// Source gives the tables. If it is nil, it is [schema.Live].
	Source table.Source
	// Database is an SQLite file to work in, or empty for a database in memory.
	Database string
	ReadOnly bool
	Params   Params

	// Input is what [Shell.Interact] reads.
	Input io.Reader
	// Output takes the results, and Messages the warnings.
	Output, Messages io.Writer
	// Format is table, list, line, csv, tsv, json, jsonl or markdown. If it is
	// empty, it is table on a terminal and list elsewhere.
	Format string

	// Schema and Attach stand in for Source. Attach's type is internal, so another module sets Source instead.
	Schema table.Schema
	Attach func(*sqlite.Conn) error
	// Render has the finer settings of the output. Its type is internal, so only gpusql's commands set it.
	Render render.Options
	// Fleet, which is internal too, makes each statement run once for each of many hosts.
	Fleet fleet.Fleet
	// SourceNamed says that the user has chosen the Source. Without it, a built-in query about the
	// machine is refused while Database is a snapshot file, since it would pass for one about the file.
	SourceNamed bool
}

// Shell is a connection with its settings. One goroutine uses it at a time.
type Shell struct {
	config Config
	conn   *sqlite.Conn
	params Params
	out    output
	timer  bool
	depth  int    // of .read and .run
	last   string // the last statement, for .watch
	gaps   gaps
	series *series.Series // set while work is repeated

	session *session // set while the shell is at a terminal

	host       hostInTurn
	unanswered error // for the hosts that were passed over

	// observe, if set, takes results in place of the output.
	observe func(columns []string) sink
}

// New opens a shell. The caller closes it, unless there is an error.
func New(config Config) (s *Shell, err error) {
	if config.Format != "" {
		if config.Render.Format, err = render.ParseFormat(config.Format); err != nil {
			return nil, errorOf(ErrUsage, "%v", err)
		}
	}
	if config.Input == nil {
		config.Input = os.Stdin
	}
	if config.Output == nil {
		config.Output = os.Stdout
	}
	if config.Messages == nil {
		config.Messages = os.Stderr
	}
	s = &Shell{config: config, params: Params{}, out: newOutput(config.Output, config.Render)}
	maps.Copy(s.params, config.Params)
	if config.Attach == nil {
		source := config.Source
		if source == nil {
			source = schema.Live()
		}
		s.config.Schema = source.Schema()
		if config.Fleet != nil {
			s.host.Source, source = schema.Replay(new(snapshot.Snapshot)), &s.host
		}
		source = scope.Source(source, func(ctx context.Context) context.Context {
			return series.With(gap.Collect(ctx, &s.gaps.found), s.series)
		})
		s.config.Attach = func(conn *sqlite.Conn) error { return vtab.Attach(conn, source) }
	}
	if err := s.open(config.Database, config.ReadOnly); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Shell) open(path string, readOnly bool) error {
	conn, err := sqlite.Open(path, readOnly)
	if err != nil {
		return err
	}
	fail := func(args []table.Value) (table.Value, error) { return table.Value{}, errorOf(ErrFailed, "%s", args[0]) }
	err = errors.Join(s.config.Attach(conn), conn.AddCommand("fail", 1, fail),
		conn.AddCommand(wire.Prefix+"fail", 1, fail))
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

// Close rolls back an open transaction, with a warning, and closes all files. It
// also returns an error if any host of the Fleet was passed over.
func (s *Shell) Close() error {
	if s.conn.InTransaction() {
		s.warn("gpusql: the open transaction was rolled back")
	}
	s.conn.Close()
	return cmp.Or(s.out.restore(), s.unanswered)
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
	if strings.Contains(strings.ToLower(sql), latest) {
		s.addLatestViews(ctx)
		defer s.tellOfLatestGaps(ctx, sql)
	}
	stmt, rest, err := s.conn.Prepare(sql)
	if err != nil || stmt == nil {
		return err
	}
	defer stmt.Close()
	if stmt.Older {
		s.tell(sqlite.OlderMeaning)
	}
	if err := s.params.bind(stmt); err != nil {
		return err
	}
	if comparesTimesWrongly(sql[:len(sql)-len(rest)]) {
		s.tell(timesDiffer)
	}
	if s.config.Fleet != nil {
		err = s.onEachHost(ctx, stmt, sql)
	} else {
		result := &pendingResult{shell: s, columns: stmt.Columns()}
		err = result.finish(stmt.Stream(ctx, result.row, result.flush))
		s.tellOfGaps()
	}
	if s.timer && err == nil {
		s.warn("Time: %v", time.Since(began).Round(time.Microsecond))
	}
	if err == nil && rest != "" { // SQLite has the last word on where a statement ends
		return s.statement(ctx, rest)
	}
	return err
}
