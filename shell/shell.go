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

	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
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
	// Header says whether column names are written. If it is nil, the format decides.
	Header *bool
	// Raw turns off the guards against spreadsheet formulas and, away from a terminal, control characters.
	Raw bool
	// AllowGaps makes an incomplete answer a success, as GPUSQL_ALLOW_GAPS=1 does.
	AllowGaps bool
}

// Shell is a connection with its settings. One goroutine uses it at a time.
type Shell struct {
	config    Config
	source    *exchangeable
	fleet     snapshot.Fleet // if set, each statement runs once for each of its hosts
	conn      *sqlite.Conn
	file      databaseFile
	params    Params
	builtIn   bool   // a built-in query is running
	spread    string // its column that holds a row of a matrix
	unused    Params
	out       output
	timer     bool
	depth     int    // of .read and .run
	last      string // the last statement, for .watch
	gaps      gaps
	repeating bool

	session *session // set while the shell is at a terminal

	unanswered error // for the hosts that were passed over

	observe func(*pendingResult) // if set, it sees each result before that is written
}

// New opens a shell. The caller closes it, unless there is an error.
func New(config Config) (s *Shell, err error) {
	settings := render.Options{Header: config.Header, Raw: config.Raw}
	if config.Format != "" {
		if settings.Format, err = render.ParseFormat(config.Format); err != nil {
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
	s = &Shell{config: config, params: Params{}, out: newOutput(config.Output, settings)}
	s.unused, s.gaps.allowed = maps.Clone(config.Params), config.AllowGaps || wire.GapsAllowed()
	maps.Copy(s.params, config.Params)
	if config.Source == nil {
		s.config.Source = snapshot.Unnamed{Source: schema.Live()}
	}
	s.source = &exchangeable{s.config.Source, s}
	if many, ok := config.Source.(snapshot.Many); ok {
		s.fleet = many.Fleet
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
	err = errors.Join(conn.AddTables(s.source), conn.AddCommand("fail", 1, fail),
		conn.AddCommand(table.Prefix+"fail", 1, fail), conn.AddCommand(table.Prefix+"allow_gaps", 1, s.allowGaps))
	if err != nil {
		conn.Close()
		return err
	}
	if s.conn != nil {
		s.conn.Close()
	}
	err = s.file.check()
	s.conn, s.file = conn, databaseFile{path: path}
	return err
}

// Close closes all files. It is an error that a transaction is still open, and is
// rolled back, that any host of a fleet was passed over, or that this machine was read
// in the place of a database that is still empty.
func (s *Shell) Close() error {
	var lost error
	if s.conn.InTransaction() {
		lost = errors.New("the open transaction was rolled back: end it with COMMIT or ROLLBACK")
	}
	s.conn.Close()
	return cmp.Or(s.out.restore(), s.unanswered, lost, s.file.check())
}

var errQuit = errors.New("quit")

// Script is SQL to run, and its name in error messages.
type Script struct {
	Name string
	// Text is the script, unless Reader is set.
	Text   string
	Reader io.Reader
}

// Run executes scripts in order, up to the first error or .quit. A gap is named at once and stops
// nothing, but unless gaps are allowed, the error at the end wraps a [*table.IncompleteError].
func (s *Shell) Run(ctx context.Context, scripts ...Script) error {
	return s.whole(func() error { return s.runAll(ctx, scripts...) })
}

func (s *Shell) runAll(ctx context.Context, scripts ...Script) error {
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
	var splitter sqlite.Splitter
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

func (s *Shell) execute(ctx context.Context, name string, items []sqlite.Item) error {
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
	}
	stmt, rest, err := s.conn.Prepare(sql)
	if err != nil || stmt == nil {
		return err
	}
	defer stmt.Close()
	if err := s.bind(stmt); err != nil {
		return err
	}
	if stmt.Selects {
		if err := s.checkQualifiers(ctx, strings.TrimSuffix(sql, rest)); err != nil {
			return err
		}
	}
	if err := s.checkTimes(ctx, stmt, sql); err != nil {
		return err
	}
	s.gaps.storing = !stmt.ReadOnly()
	recorded, err := s.historyGaps(ctx, stmt, sql)
	if err = cmp.Or(err, s.refuseToStore(recorded)); err != nil {
		return err
	}
	s.conn.NoteGaps(recorded)
	s.gaps.ofFile = s.gaps.ofFile || recorded != nil && !s.gaps.allowed
	if s.fleet != nil {
		err = s.onEachHost(ctx, stmt, sql)
	} else {
		result := &pendingResult{shell: s, columns: stmt.Columns()}
		err = result.finish(stmt.Stream(ctx, result.row, result.flush))
		s.tellOfGaps("")
	}
	if err == nil && stmt.Attaches {
		err = s.conn.CheckAttached(ctx)
	}
	if s.timer && err == nil {
		s.warn("Time: %v", time.Since(began).Round(time.Microsecond))
	}
	if err == nil && rest != "" { // SQLite has the last word on where a statement ends
		return s.statement(ctx, rest)
	}
	return err
}
