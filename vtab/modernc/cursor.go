package modernc

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite/vtab"

	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

// mostKeyedScans is how many keys a cursor fetches one by one. After that it is in
// a join, and looks each key up in one scan of the whole table.
const mostKeyedScans = 2

type cursor struct {
	table     *virtual
	reading   table.Reading
	scans     int
	lookups   map[lookupKind]lookup
	arguments []table.Constraint
	rows      []table.Row
}

// lookupKind is the columns that are wanted, and those that rows are found by.
type lookupKind struct{ wanted, by table.ColumnSet }

// lookup holds rows by the encoding of their values in some columns.
type lookup map[string][]table.Row

// Filter does all that can fail, since modernc drops the text of an error from Next.
func (c *cursor) Filter(_ int, plan string, values []vtab.Value) (err error) {
	c.rows, c.arguments = nil, nil
	if err := c.table.guard(c.table.alias, c.table.Constant); err != nil {
		return err
	}
	fields := strings.Fields(plan)
	if len(fields) == 0 {
		return fmt.Errorf("no query solution: an argument of %s comes from a table that is joined after it", c.table.alias)
	}
	wanted, _ := strconv.ParseUint(fields[0], 10, 64)
	request := table.Request{Table: c.table.Name, Columns: table.ColumnSet(wanted)}
	var equal []table.Constraint
	for i, field := range fields[1:] {
		var constraint table.Constraint
		constraint.Column, _ = strconv.Atoi(field)
		if err := constraint.Value.Scan(values[i]); err != nil {
			return err
		}
		request.Columns |= table.Only(constraint.Column)
		switch {
		case c.table.Columns[constraint.Column].Is(table.Argument):
			c.arguments = append(c.arguments, constraint)
		case constraint.Value.Type() == table.Null:
			return nil
		case constraint.Value.Type() == table.Integer: // for another type, such as '0' or 0.5, SQLite alone decides
			equal = append(equal, constraint)
		}
	}
	c.scans++
	if c.scans > mostKeyedScans && c.arguments == nil {
		c.rows, err = c.lookUp(request, equal)
		return err
	}
	keys := slices.DeleteFunc(equal, func(e table.Constraint) bool { return !c.table.Columns[e.Column].Is(table.Key) })
	request.Equal = slices.Concat(c.arguments, keys)
	c.rows, err = c.reading.Scan(context.Background(), request)
	return err
}

func (c *cursor) lookUp(request table.Request, equal []table.Constraint) ([]table.Row, error) {
	kind, sought := lookupKind{wanted: request.Columns}, make([]table.Value, len(c.table.Columns))
	for _, e := range equal {
		kind.by |= table.Only(e.Column)
		sought[e.Column] = e.Value
	}
	if c.lookups[kind] == nil {
		rows, err := c.reading.Scan(context.Background(), request)
		if err != nil {
			return nil, err
		}
		c.lookups[kind] = lookup{}
		for _, row := range rows {
			key := kind.key(row.Values)
			c.lookups[kind][key] = append(c.lookups[kind][key], row)
		}
	}
	return c.lookups[kind][kind.key(sought)], nil
}

func (k lookupKind) key(values []table.Value) string {
	var key wire.Encoder
	for i, v := range values {
		if k.by.Has(i) {
			key.Value(v)
		}
	}
	return string(key)
}

func (c *cursor) Next() error {
	c.rows = c.rows[1:]
	return nil
}

func (c *cursor) Eof() bool { return len(c.rows) == 0 } //nolint:revive // modernc's interface spells it so

func (c *cursor) Column(i int) (vtab.Value, error) {
	for _, argument := range c.arguments {
		if argument.Column == i {
			return argument.Value.Value()
		}
	}
	return c.rows[0].Values[i].Value()
}

func (c *cursor) Rowid() (int64, error) { return c.rows[0].ID, nil }

func (c *cursor) Close() error {
	c.reading.Close()
	return nil
}
