package snapshot

import (
	"context"
	"strings"
	"time"

	"github.com/gpusql/gpusql/schema/table"
)

// prune goes by the snapshot's own time and host, and a silence prunes only silences, so that a host which has died
// keeps its last hours. A run goes only as a whole. A keep of 0 keeps all.
func (w *Writer) prune(ctx context.Context, newest *Snapshot, keep time.Duration) error {
	if keep == 0 {
		return nil
	}
	taken, err := time.Parse(table.TimeFormat, newest.TakenAt)
	if err != nil {
		return err
	}
	// Under NOCASE the index serves no user's range of times, in which it would take a space for less than a T.
	const index = `DROP INDEX IF EXISTS main.snapshots_by_host;
		CREATE INDEX IF NOT EXISTS main.snapshots_by_age ON snapshots (host, taken_at COLLATE NOCASE)`
	if _, err := w.conn.ExecContext(ctx, index); err != nil {
		return err
	}
	const expired = `SELECT json_group_array(snapshot_id) FROM main.snapshots
		WHERE host = ?1 AND taken_at < ?2 COLLATE NOCASE AND (run IS NULL OR (run, run_started_at) NOT IN (
			SELECT run, run_started_at FROM main.snapshots WHERE host = ?1 AND taken_at >= ?2 COLLATE NOCASE AND run NOT NULL))
		AND (NOT ?3 OR EXISTS (SELECT 1 FROM main.snapshot_tables AS t
			WHERE t.snapshot_id = snapshots.snapshot_id AND instr(error, '` + noAnswer + `') = 1))`
	var ids string
	oldest := taken.Add(-keep).Format(table.TimeFormat)
	err = w.conn.QueryRowContext(ctx, expired, newest.Host, oldest, newest.isSilence()).Scan(&ids)
	if err != nil || ids == "[]" {
		return err
	}
	return w.deleteSnapshots(ctx, ids)
}

// deleteSnapshots takes a JSON array of ids. It also deletes from tables that only a
// later release knows, but never from a user's own.
func (w *Writer) deleteSnapshots(ctx context.Context, ids string) error {
	const listed = " WHERE snapshot_id IN (SELECT value FROM json_each(?))"
	l, err := inspect(ctx, w.conn, "main")
	if err != nil {
		return err
	}
	var names []string
	err = each(ctx, w.conn, func(row []table.Value) error {
		names = append(names, row[0].String())
		return nil
	}, "SELECT DISTINCT table_name FROM main.snapshot_tables"+listed, ids)
	if err != nil {
		return err
	}
	for _, name := range append(names, ContentsTable.Name, snapshotsTable.Name) {
		if !l.has(name, "snapshot_id") {
			continue
		}
		quoted := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		if _, err := w.conn.ExecContext(ctx, "DELETE FROM main."+quoted+listed, ids); err != nil {
			return err
		}
	}
	return nil
}
