// Package parquet writes snapshots as Parquet: a folder for each table, and in it
// a file for each host and day.
package parquet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema/table"
)

// Export writes all of a file's snapshots under dir, and reports progress after each.
func Export(ctx context.Context, file *snapshot.Reader, schema table.Schema, dir string, progress func(done, total int)) (err error) {
	entries, err := file.Entries(ctx)
	if err != nil {
		return err
	}
	writers := map[string]*tableWriter{}
	for _, t := range append(snapshot.Recordable(schema), snapshot.ContentsTable) {
		writers[t.Name] = newTableWriter(t, filepath.Join(dir, t.Name))
	}
	defer func() {
		for _, w := range writers {
			w.discard()
		}
	}()
	var name string
	for i, entry := range entries {
		if name == "" {
			name = fileName(entry)
		}
		if err := write(ctx, file, entry, writers, name); err != nil {
			return fmt.Errorf("snapshot %d: %w", entry.ID, err)
		}
		if i+1 == len(entries) || entries[i+1].Host != entry.Host || day(entries[i+1]) != day(entry) {
			for _, w := range writers {
				err = errors.Join(err, w.publish())
			}
			if name = ""; err != nil {
				return err
			}
		}
		progress(i+1, len(entries))
	}
	return nil
}

func day(e snapshot.Entry) string {
	date, _, _ := strings.Cut(e.TakenAt, "T")
	return date
}

// fileName is unique to the first snapshot of a host's day. So hosts never write
// the same file, and exporting a file again replaces what it wrote before.
func fileName(first snapshot.Entry) string {
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, fmt.Sprintf("%.10s_%.100s_%.36s.parquet", day(first), first.Host, first.UUID))
}

func write(ctx context.Context, file *snapshot.Reader, entry snapshot.Entry, writers map[string]*tableWriter, name string) error {
	if _, err := time.Parse(time.RFC3339, entry.TakenAt); err != nil {
		return fmt.Errorf("taken_at: %w", err)
	}
	s, err := file.Load(ctx, entry)
	if err != nil {
		return err
	}
	for t, recording := range s.Tables {
		if err := writers[t].add(name, s, recording.Rows); err != nil {
			return err
		}
	}
	return writers[snapshot.ContentsTable.Name].add(name, s, s.Contents())
}
