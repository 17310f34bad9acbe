package sqlite

/*
#include "wire.h"

static int bind_bytes(sqlite3_stmt *statement, int i, _GoString_ s, _Bool blob) {
  const char *bytes = _GoStringLen(s) ? _GoStringPtr(s) : "";
  return blob ? sqlite3_bind_blob(statement, i, bytes, (int)_GoStringLen(s), SQLITE_TRANSIENT)
              : sqlite3_bind_text(statement, i, bytes, (int)_GoStringLen(s), SQLITE_TRANSIENT);
}
*/
import "C"

import (
	"unsafe"

	"github.com/gpusql/gpusql/schema/table"
)

// Stmt is a prepared statement.
type Stmt struct {
	conn *Conn
	stmt *C.sqlite3_stmt
	// Alters is set for an UPDATE or a DELETE, and Selects if it has a SELECT anywhere.
	Alters, Selects bool
	Attaches        bool
}

// Prepare compiles the first statement of sql, and returns the rest. The statement is nil if there is none.
func (c *Conn) Prepare(sql string) (s *Stmt, rest string, err error) {
	text := C.CString(sql)
	defer C.free(unsafe.Pointer(text))
	var stmt *C.sqlite3_stmt
	var tail *C.char
	c.purpose.first_write, c.purpose.selects, c.purpose.attaches = 0, 0, 0
	if err := c.check(C.sqlite3_prepare_v2(c.db, text, -1, &stmt, &tail)); err != nil || stmt == nil {
		return nil, "", err
	}
	write := c.purpose.first_write
	s = &Stmt{conn: c, stmt: stmt, Selects: c.purpose.selects != 0, Attaches: c.purpose.attaches != 0}
	s.Alters = !s.ReadOnly() && (write == C.SQLITE_UPDATE || write == C.SQLITE_DELETE)
	return s, sql[uintptr(unsafe.Pointer(tail))-uintptr(unsafe.Pointer(text)):], nil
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

// Bind sets the parameter at a position, from 0.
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
		return s.conn.check(C.bind_bytes(s.stmt, at, v.String(), v.Type() == table.Blob))
	}
}
