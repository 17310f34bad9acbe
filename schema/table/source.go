package table

import "context"

// Source is a machine that can be queried: the live one, a snapshot or a demo.
// It is safe for concurrent use.
type Source interface {
	// Schema lists the tables and functions without touching a driver.
	// Callers must not modify the result.
	Schema() Schema
	// Read begins a reading. Nothing is asked of the machine yet.
	Read() Reading
}

// Reading is one look at a machine, normally one SQL statement's. Whatever it
// has answered once, it answers the same way again. One goroutine uses it at a
// time.
type Reading interface {
	// Scan returns the rows that match the request.
	Scan(ctx context.Context, request Request) ([]Row, error)
	// Call evaluates a scalar function.
	Call(ctx context.Context, function string, args []Value) (Value, error)
	// Close ends the reading.
	Close()
}

// Request asks for part of a table.
type Request struct {
	Table string
	// Columns are the ones wanted. The others may come back NULL.
	Columns ColumnSet
	// Equal holds the values of [Key] and [Argument] columns.
	Equal []Constraint
}

// Constraint says that the column at a position equals a value.
type Constraint struct {
	Column int
	Value  Value
}

// Row is one row, with a value for each column of its table.
type Row struct {
	// ID is unique in the table and stays with the row throughout a reading.
	ID     int64
	Values []Value
}

// ColumnSet is a set of column positions. As in SQLite, the top bit stands for
// every position from 63 on.
type ColumnSet uint64

// AllColumns holds every column.
const AllColumns = ^ColumnSet(0)

// Only returns the set that holds the column at a position.
func Only(column int) ColumnSet { return 1 << min(column, 63) }

// Has reports whether the set holds the column at a position.
func (s ColumnSet) Has(column int) bool { return s&Only(column) != 0 }

// DriverError says that the GPU driver is missing, failing or hung, as opposed
// to the query being at fault.
type DriverError struct{ Err error }

// Error returns the cause's message.
func (e *DriverError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *DriverError) Unwrap() error { return e.Err }
