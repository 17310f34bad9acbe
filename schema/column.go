package schema

import (
	"errors"
	"time"

	"github.com/gpusql/gpusql/schema/table"
)

// absence is a reader's way to say that a row has no such value, and why.
type absence string

func (a absence) Error() string { return string(a) }

const errNull absence = "not known for this GPU"

// column declares a column and how to read it from R, the thing a row is about.
type column[R any] struct {
	table.Column
	read func(R) (table.Value, error)
}

func newColumn[R, V any](kind table.Type, convert func(V) table.Value, name, unit, description string, read func(R) (V, error)) column[R] {
	return column[R]{
		table.Column{Name: name, Type: kind, Unit: unit, Description: description},
		func(r R) (table.Value, error) {
			v, err := read(r)
			if err != nil {
				return table.Value{}, err
			}
			return convert(v), nil
		},
	}
}

func integer[R any, N ~int | ~int32 | ~uint32 | ~int64](name, unit, description string, read func(R) (N, error)) column[R] {
	return newColumn(table.Integer, func(n N) table.Value { return table.IntValue(int64(n)) }, name, unit, description, read)
}

func decimal[R any](name, unit, description string, read func(R) (float64, error)) column[R] {
	return newColumn(table.Real, table.RealValue, name, unit, description, read)
}

func text[R any](name, description string, read func(R) (string, error)) column[R] {
	return newColumn(table.Text, table.TextValue, name, "", description, read)
}

func boolean[R any](name, description string, read func(R) (bool, error)) column[R] {
	return newColumn(table.Integer, func(b bool) table.Value {
		if b {
			return table.IntValue(1)
		}
		return table.IntValue(0)
	}, name, "boolean", description, read)
}

func timestamp[R any](name, description string, read func(R) (time.Time, error)) column[R] {
	return newColumn(table.Text, func(t time.Time) table.Value {
		return table.TextValue(t.UTC().Format(table.TimeFormat))
	}, name, "time", description, read)
}

// orNull turns a zero value into NULL.
func orNull[V comparable](v V) (V, error) {
	var zero V
	if v == zero {
		return v, errNull
	}
	return v, nil
}

func (c column[R]) with(traits table.Trait) column[R] {
	c.Traits |= traits
	return c
}

// columns is a table's declaration.
type columns[R any] []column[R]

func (cs columns[R]) table(name, description string) table.Table {
	t := table.Table{Name: name, Description: description, Columns: make([]table.Column, len(cs))}
	for i, c := range cs {
		t.Columns[i] = c.Column
	}
	return t
}

// matches reports whether r's row meets the request's constraints on keys. A
// key that cannot be read is NULL, which equals nothing.
func (cs columns[R]) matches(r R, request table.Request) bool {
	for _, c := range request.Equal {
		if v, _ := cs[c.Column].read(r); cs[c.Column].Is(table.Key) && v != c.Value {
			return false
		}
	}
	return true
}

// row reads the wanted columns. An error for which isNull holds gives NULL, and
// any other ends the scan.
func (cs columns[R]) row(r R, id int64, wanted table.ColumnSet, isNull func(error) bool) (table.Row, error) {
	row := table.Row{ID: id, Values: make([]table.Value, len(cs))}
	for i, c := range cs {
		if !wanted.Has(i) {
			continue
		}
		var err error
		row.Values[i], err = c.read(r)
		if _, absent := errors.AsType[absence](err); err != nil && !absent && !isNull(err) {
			return table.Row{}, err
		}
	}
	return row, nil
}

// rows reads the items that match. They all belong to one device or GPU, whose
// number keeps their ids apart from those of the others.
func (cs columns[R]) rows(items []R, owner int, request table.Request, isNull func(error) bool) ([]table.Row, error) {
	var rows []table.Row
	for i, item := range items {
		if !cs.matches(item, request) {
			continue
		}
		row, err := cs.row(item, int64(owner)<<32|int64(i), request.Columns, isNull)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func never(error) bool  { return false }
func always(error) bool { return true }

// admits reports whether the request allows a value in a column. It lets a scan
// pass over a device before asking anything about it.
func admits(request table.Request, column int, value table.Value) bool {
	for _, c := range request.Equal {
		if c.Column == column && c.Value != value {
			return false
		}
	}
	return true
}
