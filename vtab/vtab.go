// Package vtab shows a [table.Source] as SQLite virtual tables, through
// github.com/mattn/go-sqlite3. It needs no build tag. For modernc.org/sqlite,
// use package vtab/modernc instead.
package vtab

/*
#include "module.h"

int gpusql_watch_opens(void);
sqlite3 *gpusql_last_opened(void);
*/
import "C"

import (
	"context"
	"database/sql/driver"
	"errors"
	"runtime"

	"github.com/mattn/go-sqlite3"

	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema/table"
)

// NewConnector returns a connector for [database/sql.OpenDB]. Its connections
// open dsn as mattn's driver would, and have the source's tables and functions;
// no other connection does. Cancelling a query's context ends its wait on the driver.
//
// A query's error wraps the source's, so [errors.As] finds a [*table.DriverError].
// In [database/sql.Conn.Raw] a connection has all the methods of mattn's, and its
// method Unwrap returns the [*sqlite3.SQLiteConn] itself.
func NewConnector(source table.Source, dsn string) driver.Connector {
	return connector{source: source, dsn: dsn}
}

// NewPrefixedConnector is [NewConnector] with only the gpusql_NAME forms of the tables
// and functions. It is for a program whose own tables or tools would trip over a name such as devices.
func NewPrefixedConnector(source table.Source, dsn string) driver.Connector {
	return connector{source: source, dsn: dsn, prefixedOnly: true}
}

type connector struct {
	source       table.Source
	dsn          string
	prefixedOnly bool
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Open(c.dsn) }

func (c connector) Driver() driver.Driver { return c }

func (c connector) Open(dsn string) (driver.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if C.gpusql_watch_opens() != C.SQLITE_OK {
		return nil, errors.New("SQLite could not be initialized")
	}
	opened := new(conn)
	_, err := (&sqlite3.SQLiteDriver{ConnectHook: func(own *sqlite3.SQLiteConn) error {
		opened.SQLiteConn = own
		return attach(C.gpusql_last_opened(), c.source, c.prefixedOnly, opened.blame)
	}}).Open(dsn)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// Attach serves gpusql's own commands, which run on an internal kind of
// connection. Other programs use [NewConnector].
func Attach(conn *sqlite.Conn, source table.Source) error {
	return attach((*C.sqlite3)(conn.Handle()), source, false, conn.Blame)
}
