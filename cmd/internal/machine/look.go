package machine

import (
	"context"

	"github.com/gpusql/gpusql/schema/table"
)

// Look is one reading, for a command that reads several tables without SQL. It is also
// a source that gives only that reading, so that a snapshot can be taken of it.
type Look struct {
	schema  table.Schema
	reading table.Reading
}

// NewLook begins a reading, which the caller ends with End.
func NewLook(source table.Source) Look { return Look{source.Schema(), source.Read()} }

// End closes the reading.
func (l Look) End() { l.reading.Close() }

// Schema implements table.Source.
func (l Look) Schema() table.Schema { return l.schema }

// Read implements table.Source.
func (l Look) Read() table.Reading { return borrowed{l.reading} }

type borrowed struct{ table.Reading }

func (borrowed) Close() {}

// Rows returns the named columns of a table's rows.
func (l Look) Rows(ctx context.Context, name string, columns ...string) (picked [][]table.Value, err error) {
	t, _ := l.schema.Table(name)
	request := table.Request{Table: name}
	for _, column := range columns {
		request.Columns |= table.Only(t.Index(column))
	}
	rows, err := l.reading.Scan(ctx, request)
	for _, row := range rows {
		values := make([]table.Value, len(columns))
		for i, column := range columns {
			values[i] = row.Values[t.Index(column)]
		}
		picked = append(picked, values)
	}
	return picked, err
}
