package vtab

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"github.com/mattn/go-sqlite3"
)

// SQLite passes on only the text of a source's error. These types are mattn's own
// with that error put back, so that errors.As and errors.Is can find it.

type conn struct {
	*sqlite3.SQLiteConn
	blamed atomic.Pointer[error]
}

// sourceError is SQLite's error together with its cause.
type sourceError struct{ reported, cause error }

func (e sourceError) Error() string   { return e.reported.Error() }
func (e sourceError) Unwrap() []error { return []error{e.reported, e.cause} }

func (c *conn) blame(cause error) { c.blamed.Store(&cause) }

func (c *conn) explain(err error) error {
	if _, reported := errors.AsType[sqlite3.Error](err); !reported {
		return err
	}
	if cause := c.blamed.Swap(nil); cause != nil && (*cause).Error() == err.Error() {
		return sourceError{err, *cause}
	}
	return err
}

func (c *conn) rows(result driver.Rows, err error) (driver.Rows, error) {
	if own, ok := result.(*sqlite3.SQLiteRows); ok && err == nil {
		return rows{own, c}, nil
	}
	return result, c.explain(err)
}

// Unwrap returns mattn's connection, for use in [database/sql.Conn.Raw].
func (c *conn) Unwrap() *sqlite3.SQLiteConn { return c.SQLiteConn }

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.rows(c.SQLiteConn.QueryContext(ctx, query, args))
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.SQLiteConn.ExecContext(ctx, query, args)
	return result, c.explain(err)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	prepared, err := c.SQLiteConn.PrepareContext(ctx, query)
	if own, ok := prepared.(*sqlite3.SQLiteStmt); ok && err == nil {
		return stmt{own, c}, nil
	}
	return prepared, err
}

type stmt struct {
	*sqlite3.SQLiteStmt
	conn *conn
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.rows(s.SQLiteStmt.QueryContext(ctx, args))
}

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	result, err := s.SQLiteStmt.ExecContext(ctx, args)
	return result, s.conn.explain(err)
}

type rows struct {
	*sqlite3.SQLiteRows
	conn *conn
}

func (r rows) Next(values []driver.Value) error { return r.conn.explain(r.SQLiteRows.Next(values)) }
