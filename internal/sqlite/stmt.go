package sqlite

/*
#include "wire.h"

// Rows cross into Go some 64 KiB at a time, since each crossing costs as much as a row.
static int fetch(sqlite3_stmt *statement, buffer *rows) {
  int code = SQLITE_ROW;
  rows->size = 0;
  while (rows->size < 1 << 16 && (code = sqlite3_step(statement)) == SQLITE_ROW) {
    int columns = sqlite3_data_count(statement);
    for (int i = 0; i < columns; i++) put_value(rows, sqlite3_column_value(statement, i));
    if (rows->failed) break;
  }
  return code;
}

static int bind_text(sqlite3_stmt *statement, int i, _GoString_ text) {
  return sqlite3_bind_text(statement, i, _GoStringLen(text) ? _GoStringPtr(text) : "", (int)_GoStringLen(text), SQLITE_TRANSIENT);
}
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"time"
	"unsafe"

	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

// Stmt is a prepared statement.
type Stmt struct {
	conn *Conn
	stmt *C.sqlite3_stmt
}

// Prepare compiles the first statement of sql and returns the rest. The
// statement is nil if sql holds only blanks and comments.
func (c *Conn) Prepare(sql string) (s *Stmt, rest string, err error) {
	text := C.CString(sql)
	defer C.free(unsafe.Pointer(text))
	var stmt *C.sqlite3_stmt
	var tail *C.char
	if err := c.check(C.sqlite3_prepare_v2(c.db, text, -1, &stmt, &tail)); err != nil || stmt == nil {
		return nil, "", err
	}
	return &Stmt{c, stmt}, sql[uintptr(unsafe.Pointer(tail))-uintptr(unsafe.Pointer(text)):], nil
}

// Close frees the statement.
func (s *Stmt) Close() { C.sqlite3_finalize(s.stmt) }

// ReadOnly reports whether the statement leaves the database as it is.
func (s *Stmt) ReadOnly() bool { return C.sqlite3_stmt_readonly(s.stmt) != 0 }

// Columns returns the names of the result's columns.
func (s *Stmt) Columns() []string {
	names := make([]string, C.sqlite3_column_count(s.stmt))
	for i := range names {
		names[i] = C.GoString(C.sqlite3_column_name(s.stmt, C.int(i)))
	}
	return names
}

// Parameters returns the parameters as written, such as :name; a bare ? is "".
func (s *Stmt) Parameters() []string {
	names := make([]string, C.sqlite3_bind_parameter_count(s.stmt))
	for i := range names {
		names[i] = C.GoString(C.sqlite3_bind_parameter_name(s.stmt, C.int(i+1)))
	}
	return names
}

// Bind sets the parameter at a position, from 0, to NULL, a number or text.
func (s *Stmt) Bind(position int, v table.Value) error {
	at := C.int(position + 1)
	switch v.Type() {
	case table.Null:
		return s.conn.check(C.sqlite3_bind_null(s.stmt, at))
	case table.Integer:
		return s.conn.check(C.sqlite3_bind_int64(s.stmt, at, C.sqlite3_int64(v.Int())))
	case table.Real:
		return s.conn.check(C.sqlite3_bind_double(s.stmt, at, C.double(v.Real())))
	default:
		return s.conn.check(C.bind_text(s.stmt, at, v.String()))
	}
}

// batch is some rows in the encoding of package wire, and what follows them: more, an error or the end.
type batch struct {
	rows string
	more bool
	err  error
}

func (s *Stmt) fetch(buffer *C.buffer) batch {
	code := C.fetch(s.stmt, buffer)
	if buffer.failed != 0 {
		return batch{err: errors.New("out of memory")}
	}
	b := batch{rows: string(unsafe.Slice((*byte)(buffer.data), buffer.size)), more: code == C.SQLITE_ROW}
	if !b.more && code != C.SQLITE_DONE {
		b.err = s.conn.check(code)
	}
	return b
}

// Run executes the statement and calls visit with each row, in a slice that it
// reuses. SQLite works on the next rows meanwhile, so visit must not use the
// connection. If ctx ends, the statement is interrupted and the error is ctx's.
func (s *Stmt) Run(ctx context.Context, visit func([]table.Value) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	defer C.sqlite3_reset(s.stmt)
	defer s.conn.interruptWhenDone(ctx)()
	var buffer C.buffer
	defer func() { C.free(unsafe.Pointer(buffer.data)) }()

	current, ahead := s.fetch(&buffer), make(chan batch)
	row := make([]table.Value, C.sqlite3_column_count(s.stmt)) // only now: the first step may prepare again
	for ; current.more; current = <-ahead {
		go func() { ahead <- s.fetch(&buffer) }()
		if err := deliver(current.rows, row, visit); err != nil {
			abandon()
			<-ahead
			return err
		}
	}
	if current.err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return cmp.Or(deliver(current.rows, row, visit), current.err)
}

func deliver(rows string, row []table.Value, visit func([]table.Value) error) error {
	for d := wire.NewDecoder(rows); d.More(); {
		for i := range row {
			row[i] = d.Value()
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// interruptWhenDone keeps interrupting from the end of ctx until stop is called.
// Once would not do: SQLite forgets an interrupt that comes before the first step.
func (c *Conn) interruptWhenDone(ctx context.Context) (stop func()) {
	stopped := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		for {
			C.sqlite3_interrupt(c.db)
			select {
			case stopped <- struct{}{}:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		if !cancel() {
			<-stopped
		}
	}
}
