// Package schema declares gpusql's tables and functions, and gives the sources
// that answer them: this machine ([Live]), a built-in one ([Demo]) or a recorded
// one ([Snapshot]). Hand a source to package vtab or vtab/modernc to query it.
//
// Each table is one file here, which opens with its manual.
package schema

import (
	"context"
	"fmt"
	"sync"

	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/schema/table"
)

// definition is a table and the way to read it: from the drivers, or else from
// other tables, in which case it works on any source.
type definition struct {
	table.Table
	live    liveScan
	derived func(context.Context, *reading, table.Request) ([]table.Row, error)
}

type liveScan func(context.Context, *liveReading, table.Request) ([]table.Row, error)

type declarations struct {
	schema    table.Schema
	tables    map[string]definition
	functions map[string]function
}

var declared = sync.OnceValue(func() *declarations {
	d := &declarations{tables: map[string]definition{}, functions: map[string]function{}}
	for _, t := range []definition{
		devicesTable(),
		attributesTable(),
		propertiesTable(),
		peersTable(),
		occupancyTable(),
		gpusTable(),
		metricsTable(),
		processesTable(),
		migTable(),
		nvlinksTable(),
		topologyTable(),
		healthTable(),
		driverTable(),
		catalogTable(),
		nullReasonsTable(),
	} {
		d.schema.Tables = append(d.schema.Tables, t.Table)
		d.tables[t.Name] = t
	}
	for _, f := range functions() {
		d.schema.Functions = append(d.schema.Functions, f.Function)
		d.functions[f.Name] = f
	}
	return d
})

// reading is what all sources share: it checks requests, and answers functions
// and derived tables from the rows that the machine gives.
type reading struct {
	*declarations
	machine func(context.Context, definition, table.Request) ([]table.Row, error)
	limits  lazy.Map[int64, multiprocessorLimits]
}

func (r *reading) Scan(ctx context.Context, request table.Request) ([]table.Row, error) {
	def, ok := r.tables[request.Table]
	if !ok {
		return nil, fmt.Errorf("no such table: %s", request.Table)
	}
	for _, c := range request.Equal {
		if c.Column < 0 || c.Column >= len(def.Columns) || !def.Columns[c.Column].Is(table.Key|table.Argument) {
			return nil, fmt.Errorf("column %d of %s is no key", c.Column, def.Name)
		}
	}
	if def.derived != nil {
		return def.derived(ctx, r, request)
	}
	return r.machine(ctx, def, request)
}

func (r *reading) Call(ctx context.Context, name string, args []table.Value) (table.Value, error) {
	f, ok := r.functions[name]
	if !ok || len(args) != len(f.Arguments) {
		return table.Value{}, fmt.Errorf("no such function: %s with %d arguments", name, len(args))
	}
	for _, arg := range args {
		if arg.Type() == table.Null {
			return table.Value{}, nil
		}
	}
	return f.call(ctx, r, args)
}

func (*reading) Close() {}

func never(error) bool  { return false }
func always(error) bool { return true }
