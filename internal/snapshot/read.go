package snapshot

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gpusql/gpusql/internal/gap"
	"github.com/gpusql/gpusql/schema/table"
)

// Entry is a snapshot's line in its file's list.
type Entry struct {
	ID                                   int64
	UUID, Host, TakenAt, Source, Version string
}

// Reader reads a snapshot file. Snapshots are only ever added, each in one
// transaction, so it needs no lock between its queries.
type Reader struct {
	db     *sql.DB
	tables []table.Table
	layout *layout
}

var errNoSnapshots = errors.New("the file holds no snapshot")

// NewReader checks that db is a snapshot file.
func NewReader(ctx context.Context, db *sql.DB, schema table.Schema) (*Reader, error) {
	l, err := inspect(ctx, db, "main")
	if err != nil {
		return nil, err
	}
	if l.empty {
		return nil, errNoSnapshots
	}
	return &Reader{db, Recordable(schema), l}, l.verify(ctx, db, snapshotsTable, "1")
}

func (r *Reader) entries(ctx context.Context, clauses string, args ...any) (entries []Entry, err error) {
	err = each(ctx, r.db, func(v []table.Value) error {
		entries = append(entries, Entry{v[0].Int(), v[1].String(), v[2].String(), v[3].String(), v[4].String(), v[5].String()})
		return nil
	}, "SELECT +snapshot_id, +snapshot_uuid, +host, +taken_at, +source, +gpusql_version FROM main.snapshots "+clauses, args...)
	return entries, err
}

// Entries lists the snapshots by host and time.
func (r *Reader) Entries(ctx context.Context) ([]Entry, error) {
	return r.entries(ctx, "ORDER BY host, taken_at, snapshot_uuid")
}

// Find returns the newest snapshot that has the id, unless that is 0, and the
// host, unless that is empty.
func (r *Reader) Find(ctx context.Context, id int64, host string) (Entry, error) {
	found, err := r.entries(ctx, "WHERE ?1 IN (0, snapshot_id) AND (?2 = '' OR host = ?2 COLLATE NOCASE) ORDER BY taken_at DESC, snapshot_id DESC LIMIT 1", id, host)
	switch {
	case err != nil:
		return Entry{}, err
	case found != nil:
		return found[0], nil
	case id != 0 && host != "":
		return Entry{}, fmt.Errorf("the file has no snapshot %d of host %q", id, host)
	case id != 0:
		return Entry{}, fmt.Errorf("the file has no snapshot %d", id)
	case host != "":
		return Entry{}, fmt.Errorf("the file has no snapshot of host %q", host)
	default:
		return Entry{}, errNoSnapshots
	}
}

// Load reads one snapshot whole. A column that the file lacks is NULL.
func (r *Reader) Load(ctx context.Context, e Entry) (*Snapshot, error) {
	s := &Snapshot{UUID: e.UUID, Host: e.Host, TakenAt: e.TakenAt, Source: e.Source, Version: e.Version, Tables: map[string]Recording{}}
	budget := maxSnapshotBytes
	read := func(t table.Table, order string) (rows []table.Row, err error) {
		condition := fmt.Sprintf("snapshot_id = %d", e.ID)
		if err := r.layout.verify(ctx, r.db, t, condition); err != nil {
			return nil, err
		}
		err = each(ctx, r.db, func(values []table.Value) error {
			if budget -= rowSize(values); budget < 0 {
				return fmt.Errorf("snapshot %d is over the limit of %d MiB", e.ID, maxSnapshotBytes>>20)
			}
			rows = append(rows, table.Row{ID: int64(len(rows)), Values: values})
			return nil
		}, fmt.Sprintf("SELECT %s FROM main.%s AS t WHERE %s %s", r.layout.selection(t, t.Columns), t.Name, condition, order))
		return rows, err
	}
	contents, err := read(ContentsTable, "")
	if err != nil {
		return nil, err
	}
	for _, line := range contents {
		name, recording := line.Values[0].String(), Recording{Failure: line.Values[1].String()}
		at := slices.IndexFunc(r.tables, func(t table.Table) bool { return t.Name == name })
		if _, seen := s.Tables[name]; seen || at < 0 { // a later gpusql may know more tables
			continue
		}
		if recording.Rows, err = read(r.tables[at], "ORDER BY rowid"); err != nil {
			return nil, err
		}
		if recording.Gaps, err = readGaps(name, line.Values[2]); err != nil {
			return nil, err
		}
		s.Tables[name] = recording
	}
	return s, nil
}

func readGaps(name string, stored table.Value) (gaps []gap.Gap, err error) {
	if stored.Type() == table.Null {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(stored.String()), &gaps); err != nil {
		return nil, fmt.Errorf("damaged snapshot file: the gaps of %s: %w", name, err)
	}
	for i := range gaps {
		gaps[i].Table = name
	}
	return gaps, nil
}

// Load reads the snapshot with an id from a file, or the newest if id is 0.
func Load(ctx context.Context, db *sql.DB, schema table.Schema, id int64) (*Snapshot, error) {
	r, err := NewReader(ctx, db, schema)
	if err != nil {
		return nil, err
	}
	entry, err := r.Find(ctx, id, "")
	if err != nil {
		return nil, err
	}
	return r.Load(ctx, entry)
}
