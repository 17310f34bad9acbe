package modernc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite/vtab"

	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

type module struct{ *connector }

func (m module) Create(ctx vtab.Context, args []string) (vtab.Table, error) {
	return m.Connect(ctx, args)
}

func (m module) Connect(ctx vtab.Context, args []string) (vtab.Table, error) {
	// The first three are the module, the database and the new table.
	name := strings.Trim(strings.Join(args[3:], ","), " '\"`")
	tables := m.source.Schema().Tables
	at := slices.IndexFunc(tables, func(t table.Table) bool {
		return strings.EqualFold(t.Name, name) || strings.EqualFold(wire.Prefix+t.Name, name)
	})
	if at < 0 {
		return nil, fmt.Errorf("USING gpusql takes the name of one of its tables, as in gpusql(gpus), and not '%s'", name)
	}
	t := tables[at]
	const innocuous, directOnly = 2, 3
	var trust int32 = innocuous
	if t.With(table.Secret) != 0 || t.Is(table.Private) {
		trust = directOnly
	}
	v := &virtual{m.connector, t, strings.ToLower(name), args[1] == moduleName}
	return v, errors.Join(ctx.Declare(t.Declaration()), ctx.Config(trust))
}

type virtual struct {
	*connector
	table.Table
	alias   string // ours, with or without the prefix
	builtIn bool   // and not made by the user
}

// BestIndex writes the plan as the wanted columns, then the column of each value
// that Filter will get. Text is not pushed down, as modernc does not tell its collation.
func (v *virtual) BestIndex(info *vtab.IndexInfo) error {
	var used, awaited table.ColumnSet
	plan := []string{strconv.FormatUint(info.ColUsed, 10)}
	for i := range info.Constraints {
		c := &info.Constraints[i]
		if c.Op != vtab.OpEQ || c.Column < 0 {
			continue
		}
		column := v.Columns[c.Column]
		if column.Is(table.Argument) {
			awaited |= table.Only(c.Column)
		}
		if c.Usable && !used.Has(c.Column) && (column.Is(table.Argument) || column.Type == table.Integer && c.Column < 63) {
			used |= table.Only(c.Column)
			c.ArgIndex, c.Omit = len(plan)-1, column.Is(table.Argument)
			plan = append(plan, strconv.Itoa(c.Column))
		}
	}
	const scanRows, narrowing, unkeyedCost = 100, 9, 60 // as in vtab/module.c
	values := len(plan) - 1
	info.IdxStr, info.EstimatedRows = strings.Join(plan, " "), int64(1+scanRows/(1+narrowing*values))
	info.EstimatedCost = float64(info.EstimatedRows)
	if used != 0 && used&v.With(table.Key|table.Argument) == 0 { // cheaper than a scan, but not two of them for an OR
		info.EstimatedCost += unkeyedCost
	}
	if awaited&^used != 0 { // modernc has no way to reject a plan
		info.IdxStr, info.EstimatedCost = "", 1e50
	}
	return nil
}

func (v *virtual) Open() (vtab.Cursor, error) {
	return &cursor{table: v, reading: wire.Guard(v.source), lookups: map[lookupKind]lookup{}}, nil
}

func (*virtual) Disconnect() error { return nil }

func (v *virtual) Destroy() error {
	if v.builtIn {
		return fmt.Errorf("table %s may not be dropped", v.alias)
	}
	return nil
}

// modernc offers every table for writing, so these refuse in the words that SQLite uses elsewhere.
func (v *virtual) Delete(int64) error {
	return fmt.Errorf("table %s may not be modified", v.alias)
}
func (v *virtual) Insert([]vtab.Value, *int64) error        { return v.Delete(0) }
func (v *virtual) Update(int64, []vtab.Value, *int64) error { return v.Delete(0) }
