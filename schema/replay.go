package schema

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema/table"
)

//go:generate go test -run Current$ . -update

//go:embed demo/*.gz
var demoFiles embed.FS

// demos maps each built-in machine to its gpu_driver.source.
var demos = map[string]string{"h100": "recorded", "h200": "recorded", "node": "simulated", "mig": "simulated"}

// Demo returns a built-in machine, which needs no GPU: "h100" or "h200", both
// recorded from real cards; "node", a simulated server with eight GPUs; or "mig",
// a simulated GPU in three slices.
func Demo(name string) (table.Source, error) {
	origin, ok := demos[strings.ToLower(name)]
	if !ok {
		return nil, fmt.Errorf("no demo machine is named %q: there are h100, h200, mig and node", name)
	}
	return replay{origin, sync.OnceValues(func() (*snapshot.Snapshot, error) {
		packed, err := demoFiles.ReadFile("demo/" + strings.ToLower(name) + ".gz")
		if err != nil {
			return nil, err
		}
		return snapshot.Unpack(packed)
	})}, nil
}

// Snapshot returns a machine as `gpusql snapshot` recorded it. Open the file
// with any SQLite driver; it may be closed once this returns. id is a
// snapshot_id, or 0 for the newest.
func Snapshot(ctx context.Context, file *sql.DB, id int64) (table.Source, error) {
	s, err := snapshot.Load(ctx, file, declared().schema, id)
	if err != nil {
		return nil, err
	}
	return replay{"snapshot", func() (*snapshot.Snapshot, error) { return s, nil }}, nil
}

// replay plays recorded rows as if they were the machine.
type replay struct {
	origin   string
	snapshot func() (*snapshot.Snapshot, error)
}

func (replay) Schema() table.Schema { return declared().schema }

func (p replay) Read() table.Reading { return &reading{declarations: declared(), machine: p.scan} }

func (p replay) scan(_ context.Context, def definition, request table.Request) ([]table.Row, error) {
	s, err := p.snapshot()
	if err != nil {
		return nil, err
	}
	recording, recorded := s.Tables[def.Name]
	switch {
	case def.Name == "gpu_driver": // always a row, and never an error
		values := make([]table.Value, len(def.Columns))
		if len(recording.Rows) > 0 {
			copy(values, recording.Rows[0].Values)
		}
		values[def.Index("host")], values[def.Index("source")] = table.TextValue(s.Host), table.TextValue(p.origin)
		return []table.Row{{Values: values}}, nil
	case !recorded:
		return nil, fmt.Errorf("%s was not recorded in this snapshot", def.Name)
	case recording.Failure != "":
		return nil, &table.DriverError{Err: fmt.Errorf("%s failed when this snapshot was taken: %s", def.Name, recording.Failure)}
	}
	var rows []table.Row
	for _, row := range recording.Rows {
		if !slices.ContainsFunc(request.Equal, func(c table.Constraint) bool { return row.Values[c.Column] != c.Value }) {
			rows = append(rows, table.Row{ID: row.ID, Values: slices.Clone(row.Values)})
		}
	}
	return rows, nil
}
