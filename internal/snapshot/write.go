package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/gpusql/gpusql/internal/version"
	"github.com/gpusql/gpusql/schema/table"
)

// Writer adds snapshots to a file. Other writers and readers may share it.
type Writer struct {
	conn     *sql.Conn
	tables   []table.Table
	upgraded bool
}

// NewWriter checks that db is a snapshot file or a new one, and leaves it as it
// is until something is added.
func NewWriter(ctx context.Context, db *sql.DB, schema table.Schema) (*Writer, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w := &Writer{conn: conn, tables: Recordable(schema)}
	// One transaction, or another writer could create the file between two of our questions.
	err = w.transact(ctx, "BEGIN", func() error {
		_, err := inspect(ctx, conn, "main")
		return err
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return w, nil
}

// Close releases the connection.
func (w *Writer) Close() error { return w.conn.Close() }

func (w *Writer) transact(ctx context.Context, begin string, work func() error) error {
	if _, err := w.conn.ExecContext(ctx, begin); err != nil {
		return err
	}
	err := work()
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		_, err = w.conn.ExecContext(ctx, "COMMIT")
	}
	if err != nil {
		_, _ = w.conn.ExecContext(ctx, "ROLLBACK") // SQLite may have done so already
	}
	return err
}

// write runs work in one transaction, which also creates or upgrades the file.
func (w *Writer) write(ctx context.Context, work func() error) error {
	// BEGIN IMMEDIATE would lock an attached input too. This no-op locks only the
	// main file, and waits its turn for it.
	err := w.transact(ctx, "BEGIN; PRAGMA main.incremental_vacuum(0)", func() error {
		if !w.upgraded {
			if err := upgrade(ctx, w.conn, w.tables); err != nil {
				return err
			}
		}
		return work()
	})
	w.upgraded = w.upgraded || err == nil
	return err
}

// Append adds a snapshot and returns its snapshot_id.
func (w *Writer) Append(ctx context.Context, s *Snapshot) (id int64, err error) {
	err = w.write(ctx, func() error {
		err := w.conn.QueryRowContext(ctx,
			"INSERT INTO main.snapshots ("+list(snapshotsTable.Columns, columnName)+") VALUES (?, ?, ?, ?, ?) RETURNING snapshot_id",
			s.UUID, s.Host, s.TakenAt, s.Source, version.Number).Scan(&id)
		if err != nil {
			return err
		}
		for _, t := range w.tables {
			recording, ok := s.Tables[t.Name]
			if !ok {
				continue
			}
			if err := w.insert(ctx, t, id, recording.Rows); err != nil {
				return err
			}
		}
		return w.insert(ctx, ContentsTable, id, s.Contents())
	})
	return id, err
}

func (w *Writer) insert(ctx context.Context, t table.Table, id int64, rows []table.Row) error {
	columns := stored(t)
	statement, err := w.conn.PrepareContext(ctx, fmt.Sprintf("INSERT INTO main.%s (snapshot_id, %s) VALUES (?%s)",
		t.Name, list(columns, columnName), strings.Repeat(", ?", len(columns))))
	if err != nil {
		return err
	}
	defer statement.Close()
	for _, row := range rows {
		args := []any{id}
		for i, c := range t.Columns {
			if !c.Is(table.Hidden) {
				args = append(args, row.Values[i])
			}
		}
		if _, err := statement.ExecContext(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
