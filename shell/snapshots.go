package shell

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

func (s *Shell) snapshotFile(ctx context.Context) bool {
	rows, _ := s.conn.Query(ctx, "PRAGMA application_id")
	return len(rows) == 1 && rows[0][0].Int() == wire.SnapshotApplicationID
}

const latest = "latest_"

// addLatestViews gives a snapshot file the temporary view latest_NAME for each table. A column or a
// table that the file lacks reads as NULL or as empty, and a name of the user's own is left alone.
// The views are made only when they are wanted, since they would stand in the way of an ALTER TABLE.
func (s *Shell) addLatestViews(ctx context.Context) {
	if !s.snapshotFile(ctx) {
		return
	}
	own := s.userTableNames(ctx)
	for _, t := range snapshot.Recordable(s.config.Schema) {
		if containsFold(own, latest+t.Name) {
			continue
		}
		from, stored := "main."+t.Name, []string(nil)
		if containsFold(own, t.Name) {
			stored = s.firstColumn(ctx, "SELECT name FROM pragma_table_info(?, 'main')", table.TextValue(t.Name))
		} else {
			from = "(SELECT NULL AS snapshot_id)"
		}
		columns := []string{"n.host", "n.taken_at", "n.snapshot_id"}
		for _, c := range t.Columns {
			switch {
			case c.Is(table.Hidden) || c.Name == "host":
			case containsFold(stored, c.Name):
				columns = append(columns, "t."+c.Name)
			default:
				columns = append(columns, "NULL AS "+c.Name)
			}
		}
		_, err := s.conn.Query(ctx, fmt.Sprintf(`CREATE TEMP VIEW latest_%s AS SELECT %s
FROM (SELECT host, max(taken_at) AS taken_at, snapshot_id
  FROM main.snapshots JOIN main.snapshot_tables USING (snapshot_id)
  WHERE table_name = '%[1]s' GROUP BY host) AS n
JOIN %[3]s AS t USING (snapshot_id)`, t.Name, strings.Join(columns, ", "), from))
		if err != nil {
			s.warn("gpusql: there is no view %s%s: %v", latest, t.Name, err)
		}
	}
}

// tellOfLatestGaps names the hosts whose rows are missing from the views that a statement has read.
func (s *Shell) tellOfLatestGaps(ctx context.Context, sql string) {
	for _, name := range regexp.MustCompile(`\b`+latest+`(\w+)`).FindAllStringSubmatch(strings.ToLower(sql), -1) {
		// A file of release 0.1 has no column gaps, so the name then finds the NULL outside.
		rows, _ := s.conn.Query(ctx, `SELECT host, why FROM (SELECT host, coalesce(error, (
			SELECT (SELECT value ->> 'reason' FROM main.snapshot_tables AS t, json_each(gaps)
				WHERE t.snapshot_id = n.snapshot_id AND t.table_name = ?1 AND value ->> 'column' IS NULL)
				FROM (SELECT NULL AS gaps))) AS why
			FROM (SELECT host, max(taken_at), snapshot_id, error
				FROM main.snapshots JOIN main.snapshot_tables USING (snapshot_id)
				WHERE table_name = ?1 GROUP BY host) AS n) WHERE why NOT NULL`, table.TextValue(name[1]))
		for _, row := range rows {
			s.gaps.seen = true
			s.tell(fmt.Sprintf("%s lacks rows of %s: %s", name[0], row[0], row[1]))
		}
	}
}

const timesDiffer = "gpusql's times have a T where SQLite's have a space, so this comparison is wrong within a day: " +
	"write ago('90m') or '2026-01-31T22:00', or put datetime() around both sides"

// comparesTimesWrongly spots a column of times, whose names all end in _at, on one side of a comparison with
// datetime(), or with a time that is written as that would.
func comparesTimesWrongly(sql string) bool {
	if lower := strings.ToLower(sql); !strings.Contains(lower, "_at") {
		return false
	}
	const (
		ours    = `(?:(?:max|min)\(\s*)?(?:\w+\.)?(?:taken|read|started|occurred)_at\b`
		theirs  = `(?:datetime\s*\([^()]*\)|current_timestamp|'\d{4}-\d\d-\d\d \d[^']*')`
		compare = `\s*(?:[<>=!]{1,2}|(?:not\s+)?between)\s*`
	)
	bare := `(?:^|[^(\w.]|(?:^|[^\w])\()` + ours
	return regexp.MustCompile(`(?i)` + bare + `\)?` + compare + theirs + `|` + theirs + compare + ours).MatchString(sql)
}
