package table_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/vtab"
	"github.com/gpusql/gpusql/vtab/modernc"
)

func onBothDrivers(t *testing.T, source table.Source, check func(*testing.T, *sql.DB)) {
	for name, connector := range map[string]driver.Connector{
		"mattn": vtab.NewConnector(source, ":memory:"), "modernc": modernc.NewConnector(source, ":memory:"),
	} {
		t.Run(name, func(t *testing.T) {
			db := sql.OpenDB(connector)
			defer db.Close()
			check(t, db)
		})
	}
}

func TestRowsNeedNotRepeatTheirArguments(t *testing.T) {
	onBothDrivers(t, squares{}, func(t *testing.T, db *sql.DB) {
		const query = "SELECT up_to, sum(square) FROM json_each('[1,2,3,4]'), squares(value) GROUP BY 1"
		if got := testenv.Query(t, db, query); got != "1|1\n2|5\n3|14\n4|30" {
			t.Error(got)
		}
	})
}

// careless ignores its key, and goes wrong in the step that it is told to.
type careless struct{ fault string }

func (careless) Schema() table.Schema {
	return table.Schema{
		Tables: []table.Table{{Name: "things",
			Columns: []table.Column{{Name: "n", Type: table.Integer, Traits: table.Key}}}},
		Functions: []table.Function{{Name: "f"}},
	}
}

func (c careless) step(name string) {
	if c.fault == name {
		panic("in " + name)
	}
}

func (c careless) Read() table.Reading {
	c.step("Read")
	return c
}

func (c careless) Scan(context.Context, table.Request) (rows []table.Row, err error) {
	c.step("Scan")
	for n := range int64(5) {
		rows = append(rows, table.Row{ID: n, Values: []table.Value{table.IntValue(n)}})
	}
	if c.fault == "width" {
		rows[2].Values = nil
	}
	return rows, nil
}

func (c careless) Call(context.Context, string, []table.Value) (table.Value, error) {
	c.step("Call")
	return table.IntValue(7), nil
}

func (c careless) Close() { c.step("Close") }

func TestCarelessSource(t *testing.T) {
	for fault, want := range map[string]string{
		"": "", "Close": "", "Read": "panicked: in Read", "Scan": "panicked: in Scan", "Call": "panicked: in Call",
		"width": "a row of 0 values for the 1 columns of things",
	} {
		onBothDrivers(t, careless{fault}, func(t *testing.T, db *sql.DB) {
			rows, err := testenv.Try(db, "SELECT sum(n), f() FROM things WHERE n IN (1, 2, 3, 4)")
			if want == "" && (err != nil || rows[0] != "10|7") ||
				want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
				t.Errorf("%s: %v, %v", fault, rows, err)
			}
		})
	}
}
