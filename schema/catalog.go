// gpu_catalog describes every column of every table. It needs no driver.
//
//	SELECT table_name, column_name FROM gpu_catalog WHERE unit = 'W';

package schema

import (
	"context"

	"github.com/gpusql/gpusql/schema/table"
)

type catalogRow struct {
	table string
	table.Column
}

func catalogTable() definition {
	cs := columns[catalogRow]{
		text("table_name", "The table.", func(c catalogRow) (string, error) { return c.table, nil }),
		text("column_name", "The column.", func(c catalogRow) (string, error) { return c.Name, nil }),
		text("type", "INTEGER, REAL or TEXT.", func(c catalogRow) (string, error) { return c.Type.String(), nil }),
		text("unit", "The column's unit, if it has one.", func(c catalogRow) (string, error) { return orNull(c.Unit) }),
		text("description", "What the column tells.", func(c catalogRow) (string, error) { return c.Description, nil }),
	}
	t := cs.table("gpu_catalog", "A row per column of these tables.")
	t.Constant = true
	return definition{Table: t, derived: func(_ context.Context, r *reading, request table.Request) ([]table.Row, error) {
		var all []catalogRow
		for _, t := range r.schema.Tables {
			for _, c := range t.Columns {
				all = append(all, catalogRow{t.Name, c})
			}
		}
		return cs.rows(all, 0, request, never)
	}}
}
