// Package sqlite is a thin wrapper of SQLite's C API, for the gpusql commands.
// Unlike database/sql it gives values exactly as they are stored.
package sqlite

/*
#include "wire.h"

static int set_option(sqlite3 *db, int option, int on) { return sqlite3_db_config(db, option, on, NULL); }

static int set_binary(sqlite3 *db, void *compare) {
  return sqlite3_create_collation(db, "BINARY", SQLITE_UTF8, NULL, compare);
}

// A purpose is what a statement asks for as it is prepared.
typedef struct {
  int first_write, selects, attaches;
} purpose;

static int note_action(void *noted, int action, const char *a, const char *b, const char *c, const char *d) {
  purpose *p = noted;
  p->selects |= action == SQLITE_SELECT;
  p->attaches |= action == SQLITE_ATTACH;
  if (!p->first_write && (action == SQLITE_INSERT || action == SQLITE_UPDATE || action == SQLITE_DELETE))
    p->first_write = action;
  return SQLITE_OK;
}
static void note_purpose(sqlite3 *db, purpose *p) { sqlite3_set_authorizer(db, note_action, p); }

int gpusql_add_series(sqlite3 *db);

// Wait three seconds for a lock, unless interrupted.
static int keep_waiting(void *db, int tries) {
  return tries < 300 && !sqlite3_is_interrupted(db) && sqlite3_sleep(10) >= 0;
}
static void wait_for_locks(sqlite3 *db) { sqlite3_busy_handler(db, keep_waiting, db); }
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite/module"
	"github.com/gpusql/gpusql/schema/table"
)

// Conn is a database connection. One goroutine uses it at a time.
type Conn struct {
	db      *C.sqlite3
	purpose *C.purpose
	cause   error
	locked  error // of the last Query that gave up on a lock
	gaps    []table.Gap
}

// Error is a failure that SQLite reports.
type Error struct {
	Message string
	// Offset is the byte of the statement at fault, or -1.
	Offset int
	cause  error
}

// Error returns SQLite's message.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the error of the function or table that failed, if one did.
func (e *Error) Unwrap() error { return e.cause }

// Open opens a database file, creating it unless readOnly, or for an empty path
// a database in memory. The file is not trusted: its views and triggers can use
// only harmless tables and functions.
func Open(path string, readOnly bool) (*Conn, error) {
	flags, name := C.SQLITE_OPEN_READWRITE|C.SQLITE_OPEN_CREATE, path
	if readOnly {
		flags = C.SQLITE_OPEN_READONLY
	}
	if path == "" {
		name = ":memory:"
	}
	literal := name // ATTACH takes a URI, but a path is never one
	if strings.HasPrefix(name, "file:") {
		literal = "./" + name
	}
	text := C.CString(literal)
	defer C.free(unsafe.Pointer(text))
	var db *C.sqlite3
	code := C.sqlite3_open_v2(text, &db, C.int(flags|C.SQLITE_OPEN_NOMUTEX|C.SQLITE_OPEN_URI), nil)
	c := &Conn{db: db, purpose: (*C.purpose)(C.calloc(1, C.sizeof_purpose))}
	err := c.check(code)
	if err == nil {
		err = c.configure(path)
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("%s: %w", name, ExplainJournal(path, err))
	}
	return c, nil
}

func (c *Conn) configure(path string) error {
	C.set_option(c.db, C.SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0)
	C.set_option(c.db, C.SQLITE_DBCONFIG_DEFENSIVE, 1)
	C.set_option(c.db, C.SQLITE_DBCONFIG_DQS_DML, 0) // a misspelt "column" is no string
	C.set_option(c.db, C.SQLITE_DBCONFIG_DQS_DDL, 0)
	C.wait_for_locks(c.db)
	C.note_purpose(c.db, c.purpose)
	// A stored time has no collation of its own, so all text gets that of times. Indexes stay in the order of bytes.
	err := errors.Join(c.check(C.set_binary(c.db, module.CompareTimes())), c.addMath(), c.check(C.gpusql_add_series(c.db)))
	if err != nil || path == "" {
		return err
	}
	// A log that someone else left is not ours to fold into the file.
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		C.set_option(c.db, C.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
	}
	// SQLite's own default, which mattn's build lowers in WAL mode. It also reads
	// the schema, so a file that is locked or no database fails here.
	if _, err = c.Query(context.Background(), "PRAGMA synchronous = FULL"); err != nil {
		return err
	}
	return c.Main().checkLength(context.Background(), path)
}

func (d Database) checkLength(ctx context.Context, path string) error {
	pages, err := d.conn.Query(ctx, fmt.Sprintf("PRAGMA %s.page_count", d))
	size, sizeErr := d.conn.Query(ctx, fmt.Sprintf("PRAGMA %s.page_size", d))
	err = cmp.Or(err, sizeErr)
	if info, noFile := os.Stat(path); err == nil && noFile == nil {
		return snapshot.CheckLength(info.Size(), pages[0][0].Int(), size[0][0].Int())
	}
	return err
}

// CheckAttached detaches the database that was attached last, if Open would have refused its file as cut short.
func (c *Conn) CheckAttached(ctx context.Context) error {
	rows, err := c.Query(ctx, "PRAGMA database_list")
	if err != nil {
		return err
	}
	last := rows[len(rows)-1]
	d, path := Database{conn: c, name: last[1].String()}, last[2].String()
	if err := d.checkLength(ctx, path); err != nil {
		_, stays := c.Query(ctx, "DETACH "+d.String())
		return errors.Join(fmt.Errorf("%s: %w", path, err), stays)
	}
	return nil
}

// Close rolls back an open transaction and closes the connection.
func (c *Conn) Close() {
	C.sqlite3_close_v2(c.db)
	C.free(unsafe.Pointer(c.purpose))
}

// AddTables gives the connection a source's tables and functions. A gap fails no statement:
// the caller must look for them with TakeGaps.
func (c *Conn) AddTables(source table.Source) error {
	return module.Attach(unsafe.Pointer(c.db), source, module.Host{Blame: c.blame, OnGaps: c.NoteGaps})
}

// NoteGaps adds to the gaps that the statement under way has met.
func (c *Conn) NoteGaps(gaps []table.Gap) {
	for _, g := range gaps {
		if !slices.Contains(c.gaps, g) {
			c.gaps = append(c.gaps, g)
		}
	}
}

// TakeGaps returns the gaps that statements have met since the last call.
func (c *Conn) TakeGaps() (gaps []table.Gap) {
	gaps, c.gaps = c.gaps, nil
	return gaps
}

// InTransaction reports whether a transaction is open.
func (c *Conn) InTransaction() bool { return C.sqlite3_get_autocommit(c.db) == 0 }

// blame names the cause of the error that the running statement is about to report.
func (c *Conn) blame(cause error) { c.cause = cause }

func (c *Conn) check(code C.int) error {
	const ioError, cannotOpen = 10, 14
	if code == C.SQLITE_OK {
		return nil
	}
	e := &Error{Message: C.GoString(C.sqlite3_errmsg(c.db)), Offset: int(C.sqlite3_error_offset(c.db)), cause: c.cause}
	c.cause = nil
	if errno := C.sqlite3_system_errno(c.db); errno != 0 && (code == ioError || code == cannotOpen) {
		e.Message += " (" + syscall.Errno(errno).Error() + ")"
	}
	return e
}

// Query runs one statement and returns all its rows.
func (c *Conn) Query(ctx context.Context, sql string, args ...table.Value) (rows [][]table.Value, err error) {
	defer func() {
		if err != nil && C.sqlite3_errcode(c.db)&0xff == C.SQLITE_BUSY {
			c.locked = err
		}
	}()
	s, _, err := c.Prepare(sql)
	if err != nil || s == nil {
		return nil, err
	}
	defer s.Close()
	for i, arg := range args {
		if err := s.Bind(i, arg); err != nil {
			return nil, err
		}
	}
	err = s.Run(ctx, func(row []table.Value) error {
		rows = append(rows, append([]table.Value(nil), row...))
		return nil
	})
	return rows, err
}

// Locked runs work, and returns the error of any Query in it that gave up on a lock, whether or not work heeded that.
func (c *Conn) Locked(work func()) error {
	c.locked = nil
	work()
	return c.locked
}

// complete reports whether text that ends in a semicolon is a whole statement.
func complete(sql []byte) bool {
	sql = append(sql, 0)
	return C.sqlite3_complete((*C.char)(unsafe.Pointer(&sql[0]))) != 0
}

// Keywords returns SQL's keywords, in capitals.
func Keywords() []string {
	words := make([]string, C.sqlite3_keyword_count())
	for i := range words {
		var text *C.char
		var size C.int
		C.sqlite3_keyword_name(C.int(i), &text, &size)
		words[i] = C.GoStringN(text, size)
	}
	return words
}

// Step is an instruction of the program that SQLite makes of a statement.
type Step struct {
	Opcode, Operand string
	P1, P2, P3      int64
}

// Program returns a statement's steps. It has none if it is itself an EXPLAIN, or has an error.
func (c *Conn) Program(ctx context.Context, sql string) (steps []Step) {
	const opcode, operand = 1, 5
	rows, _ := c.Query(ctx, "EXPLAIN "+sql)
	for _, row := range rows {
		steps = append(steps, Step{row[opcode].String(), row[operand].String(), row[2].Int(), row[3].Int(), row[4].Int()})
	}
	return steps
}

// ExplainJournal rewords the error of a reader that cannot roll back what a killed writer left in a file.
// SQLite calls that an attempt to write.
func ExplainJournal(path string, err error) error {
	_, noJournal := os.Stat(path + "-journal")
	if err == nil || noJournal != nil ||
		!strings.Contains(err.Error(), "readonly") && !strings.Contains(err.Error(), "unable to open") {
		return err
	}
	return fmt.Errorf("a program was killed halfway through a change, and left %s-journal. The file is whole again "+
		"once its owner opens it with gpusql; or copy both files to a folder of your own, and read the copy", path)
}
