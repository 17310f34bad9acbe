package shell

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema/table"
)

func (s *Shell) snapshotFile(ctx context.Context) bool { return s.conn.Main().IsSnapshotFile(ctx) }

const latest = "latest_"

// addLatestViews gives a snapshot file the temporary view latest_NAME for each table. A column or a
// table that the file lacks reads as NULL or as empty, and a name of the user's own is left alone.
// The views are made only when they are wanted, since they would stand in the way of an ALTER TABLE.
func (s *Shell) addLatestViews(ctx context.Context) {
	if !s.snapshotFile(ctx) {
		return
	}
	own := s.userTableNames(ctx)
	for _, t := range snapshot.Stored(s.source.Schema()) {
		if !t.Is(table.Recorded) || containsFold(own, latest+t.Name) {
			continue
		}
		columns := []string{"n.host", "n.taken_at"}
		for _, c := range t.Columns {
			if c.Name != "host" {
				columns = append(columns, "t."+c.Name)
			}
		}
		rows, _ := s.conn.Main().Select(ctx, t)
		// The view's own name is in its program, by which historyGaps knows it.
		_, _ = s.conn.Query(ctx, fmt.Sprintf(`CREATE TEMP VIEW %[1]s%[2]s AS SELECT %[3]s
FROM (SELECT host, max(taken_at) AS taken_at, snapshot_id
  FROM main.snapshots JOIN main.snapshot_tables USING (snapshot_id)
  WHERE table_name = replace('%[1]s%[2]s', '%[1]s', '') GROUP BY host) AS n
CROSS JOIN (%[4]s) AS t USING (snapshot_id)`, latest, t.Name, strings.Join(columns, ", "), rows))
	}
}

// storedReads returns the columns that a program reads of each stored table, and whether it does so through a
// view latest_NAME.
func (s *Shell) storedReads(
	ctx context.Context, db sqlite.Database, program []sqlite.Step,
) (columns map[string][]string, newest map[string]bool) {
	columns, newest = map[string][]string{}, map[string]bool{}
	owners, cursors := map[int64][]table.Value{}, map[int64]string{}
	trees, _ := s.conn.Query(ctx, fmt.Sprintf("SELECT rootpage, tbl_name, type FROM %s.sqlite_schema", db))
	for _, tree := range trees {
		owners[tree[0].Int()] = tree
	}
	stored := map[string][]string{}
	for _, step := range program {
		switch owner, name := owners[step.P2], cursors[step.P1]; {
		case (step.Opcode == "OpenRead" || step.Opcode == "ReopenIdx") && step.P3 == db.Number && owner != nil:
			name = owner[1].String()
			columns[name] = append(columns[name], "")
			if owner[2].String() == "table" {
				cursors[step.P1], stored[name] = name, db.StoredColumns(ctx, name)
			}
		case step.Opcode == "Column" && int(step.P2) < len(stored[name]):
			columns[name] = append(columns[name], stored[name][step.P2])
		case step.Opcode == "String8" && strings.HasPrefix(step.Operand, latest) && db == s.conn.Main():
			name = strings.TrimPrefix(step.Operand, latest)
			columns[name], newest[name] = append(columns[name], ""), true
		}
	}
	return columns, newest
}

// recordedRead returns one of the machine's tables that a statement reads from a snapshot file, or "".
func (s *Shell) recordedRead(ctx context.Context, program []sqlite.Step) string {
	for _, db := range s.conn.Databases(ctx) {
		if !db.IsSnapshotFile(ctx) {
			continue
		}
		read, _ := s.storedReads(ctx, db, program)
		for _, t := range snapshot.Recordable(s.source.Schema()) {
			if read[t.Name] != nil {
				return t.Name
			}
		}
	}
	return ""
}

// historyGaps returns what the tables lack that a statement reads from snapshot files, attached ones too.
func (s *Shell) historyGaps(ctx context.Context, stmt *sqlite.Stmt, sql string) (gaps []table.Gap, err error) {
	if stmt.Alters || !stmt.Selects {
		return nil, nil
	}
	program := sync.OnceValue(func() []sqlite.Step { return s.conn.Program(ctx, sql) })
	for _, db := range s.conn.Databases(ctx) {
		var found []table.Gap
		locked := s.conn.Locked(func() {
			if db.IsSnapshotFile(ctx) {
				found, err = s.fileGaps(ctx, db, program())
			}
		})
		if err != nil {
			return nil, err
		}
		// The lock may end in time for the statement, which would then pass unchecked.
		if locked != nil && mayOpen(program(), db) {
			return nil, locked
		}
		gaps = append(gaps, found...)
	}
	return gaps, nil
}

// mayOpen reports whether a program uses a database, or is not known.
func mayOpen(program []sqlite.Step, db sqlite.Database) bool {
	return program == nil || slices.ContainsFunc(program,
		func(step sqlite.Step) bool { return step.Opcode == "Transaction" && step.P1 == db.Number })
}

// fileGaps is historyGaps for one file. SQLite does not tell which snapshots a statement seeks, so all count, unless
// it reads only the newest or looks into their errors and gaps itself.
func (s *Shell) fileGaps(
	ctx context.Context, db sqlite.Database, program []sqlite.Step,
) (gaps []table.Gap, err error) {
	read, newest := s.storedReads(ctx, db, program)
	contents := read[snapshot.ContentsTable.Name]
	heedsFailures := slices.Contains(contents, "error")
	// A built-in query that looks for failures also tells of a single GPU's trouble, which it finds in the rows.
	heedsGaps := slices.Contains(contents, "gaps") || heedsFailures && s.builtIn
	for _, t := range snapshot.Recordable(s.source.Schema()) {
		if read[t.Name] == nil || heedsFailures && heedsGaps && !newest[t.Name] {
			continue
		}
		failures, within, err := db.Gaps(ctx, s.source.Schema(), t, read[t.Name], newest[t.Name])
		if err != nil {
			return nil, err
		}
		if !heedsGaps || newest[t.Name] {
			gaps = append(gaps, within...)
		}
		if !heedsFailures || newest[t.Name] {
			gaps = append(gaps, failures...)
		}
	}
	if read[snapshot.KernelTimes.Name] == nil || heedsFailures && heedsGaps {
		return gaps, nil
	}
	var choice Params
	if s.builtIn { // which heeds the parameters of parts/runs.sql
		choice = s.params
	}
	found, err := s.traceGaps(ctx, db, choice)
	return append(gaps, found...), err
}
