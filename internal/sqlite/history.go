package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema/table"
)

// Database is the main database of a connection, or one that is attached to it.
type Database struct {
	conn *Conn
	name string
	// Number is what a program's steps call it.
	Number int64
}

// Main returns the main database.
func (c *Conn) Main() Database { return Database{conn: c, name: "main"} }

// Databases returns the main database and all the others.
func (c *Conn) Databases(ctx context.Context) (all []Database) {
	rows, _ := c.Query(ctx, "PRAGMA database_list")
	for _, row := range rows {
		all = append(all, Database{c, row[1].String(), row[0].Int()})
	}
	return all
}

// String returns the name as SQL.
func (d Database) String() string { return `"` + strings.ReplaceAll(d.name, `"`, `""`) + `"` }

// IsSnapshotFile reports whether gpusql has marked the database as its own.
func (d Database) IsSnapshotFile(ctx context.Context) bool {
	rows, _ := d.conn.Query(ctx, fmt.Sprintf("PRAGMA %s.application_id", d))
	return len(rows) == 1 && rows[0][0].Int() == snapshot.ApplicationID
}

// StoredColumns returns the columns of an ordinary table, in order.
func (d Database) StoredColumns(ctx context.Context, name string) (columns []string) {
	rows, _ := d.conn.Query(ctx, `SELECT c.name FROM pragma_table_list(?1) AS t, pragma_table_info(?1, ?2) AS c
		WHERE t.schema = ?2 AND t.type = 'table'`, table.TextValue(name), table.TextValue(d.name))
	for _, row := range rows {
		columns = append(columns, row[0].String())
	}
	return columns
}

// Select returns a query that gives a table of a snapshot file with all of today's
// columns, and whether the file has them all itself. One that it lacks is NULL.
func (d Database) Select(ctx context.Context, t table.Table) (sql string, whole bool) {
	stored, whole := d.StoredColumns(ctx, t.Name), true
	var columns []string
	for _, column := range t.Columns {
		if slices.Contains(stored, column.Name) {
			columns = append(columns, column.Name)
		} else {
			columns, whole = append(columns, "NULL AS "+column.Name), false
		}
	}
	if stored == nil {
		return "SELECT " + strings.Join(columns, ", ") + " WHERE 0", false
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM " + d.String() + "." + t.Name, whole
}

// FillIn makes the snapshot file of an earlier release look like one of today's, through temporary views.
func (c *Conn) FillIn(ctx context.Context, schema table.Schema) (undo func()) {
	var made []string
	for _, t := range snapshot.Stored(schema) {
		if sql, whole := c.Main().Select(ctx, t); !whole {
			if _, err := c.Query(ctx, "CREATE TEMP VIEW "+t.Name+" AS "+sql); err == nil { // else the user has one
				made = append(made, t.Name)
			}
		}
	}
	return func() {
		for _, name := range made {
			_, _ = c.Query(context.WithoutCancel(ctx), "DROP VIEW temp."+name)
		}
	}
}

// Gaps returns what some columns of a table lack in a snapshot file: in any snapshot, or in each host's newest of it.
// failures are those of the table as a whole, and gaps those within it.
func (d Database) Gaps(
	ctx context.Context, schema table.Schema, t table.Table, columns []string, newest bool,
) (failures, gaps []table.Gap, err error) {
	c, snapshots, all := d.conn, d.String()+".snapshots", snapshot.Stored(schema)
	contents, _ := d.Select(ctx, all[slices.IndexFunc(all,
		func(t table.Table) bool { return t.Name == snapshot.ContentsTable.Name })])
	beats, name, group := snapshot.Beats{}, t.Name, "host, error, gaps"
	if newest {
		name, group = "latest_"+name, "host"
		times, _ := c.Query(ctx, snapshot.BeatsQuery)
		for _, row := range times {
			_ = beats.Add(row)
		}
	}
	recorded := `WITH recorded AS (SELECT snapshot_id, host, taken_at, error, gaps
		FROM ` + snapshots + ` JOIN (` + contents + `) USING (snapshot_id) WHERE table_name = '` + t.Name + `')`
	rows, err := c.Query(ctx, recorded+` SELECT host, max(taken_at), error, gaps, snapshot_id FROM recorded
		GROUP BY `+group+`
		UNION ALL SELECT DISTINCT host, NULL, 'it was not recorded', NULL, NULL FROM `+snapshots+`
		WHERE host NOT IN (SELECT host FROM recorded)`)
	var ids []string
	for _, row := range rows {
		host, failure := row[0].String(), row[2].String()
		own, err := snapshot.ReadGaps(name+" of "+host, row[3])
		if err != nil {
			return nil, nil, err
		}
		if newest && failure == "" {
			failure, ids = beats.Stale(host, row[1].String(), beats.Newest()), append(ids, row[4].String())
		}
		if failure != "" {
			failures = append(failures, table.Gap{Table: name + " of " + host, Index: table.NoGPU, Reason: failure})
		}
		gaps = append(gaps, slices.DeleteFunc(own, func(g table.Gap) bool { return !slices.Contains(columns, g.Column) })...)
	}
	if err != nil || !t.Is(table.Roster) || t.Index("status") < 0 || slices.Contains(columns, "status") {
		return failures, gaps, err
	}
	// A roster is recorded together with the status, and so without the gaps that this shows.
	for _, column := range slices.Compact(slices.Sorted(slices.Values(columns)))[1:] {
		rows, _ := c.Query(ctx, fmt.Sprintf(`SELECT DISTINCT host, gpu_index, status FROM %[5]s.%[1]s JOIN %[5]s.snapshots
			USING (snapshot_id) WHERE status <> 'ok' AND %[1]s."%s" IS NULL AND (NOT %t OR snapshot_id IN (%s))`,
			t.Name, strings.ReplaceAll(column, `"`, `""`), newest, strings.Join(ids, ","), d))
		for _, row := range rows {
			gaps = append(gaps, table.Gap{
				Table: name + " of " + row[0].String(), Column: column, Index: row[1].Int(),
				Reason: "its status is " + row[2].String(),
			})
		}
	}
	return failures, gaps, nil
}
