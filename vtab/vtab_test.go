package vtab_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/vtab"
)

func TestGeneratedQueriesMatchPlainCopies(t *testing.T) {
	testenv.Play(t, "mixed")
	t.Setenv("FAKE_GPU_LOG", "")
	conn := connect(t)
	testenv.SameAsCopies(t, func(query string) ([]string, error) { return testenv.Try(conn, query) })
}

func TestOnlyWhatIsNeededIsAsked(t *testing.T) {
	m := testenv.Play(t, "node")
	conn := connect(t)
	if testenv.Query(t, conn, "SELECT 1, format_bytes(1), count(*) FROM gpu_catalog"); len(m.Calls()) > 0 {
		t.Error("the driver was called")
	}
	for query, want := range map[string][]string{
		"SELECT name FROM devices WHERE ordinal = 3":                             {"cuDeviceGetName 3"},
		"SELECT name FROM devices WHERE ordinal IN (1, 6)":                       {"cuDeviceGetName 1", "cuDeviceGetName 6"},
		"SELECT value FROM attributes WHERE ordinal = 2 AND name = 'clock_rate'": {"cuDeviceGetAttribute 2 13"},
		"SELECT gpu_attribute(5, 'WarpSize')":                                    {"cuDeviceGetAttribute 5 10"},
	} {
		testenv.Query(t, conn, query)
		calls := slices.DeleteFunc(m.Calls(), func(call string) bool {
			return call == "cuInit" || call == "cuDeviceGetCount" || strings.HasPrefix(call, "cuDeviceGet ")
		})
		if !slices.Equal(calls, want) {
			t.Errorf("%s: %v", query, calls)
		}
	}
}

func TestJoinAsksNoMoreThanOneScan(t *testing.T) {
	m := testenv.Play(t, "node")
	conn := connect(t)
	testenv.Query(t, conn, "CREATE TABLE jobs AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999) SELECT i, i % 8 AS gpu FROM n")
	testenv.Query(t, conn, "SELECT count(*) FROM gpus")
	for scan, joins := range map[string][]string{
		"SELECT name, cuda_cores FROM devices": {
			"SELECT name, cuda_cores FROM jobs CROSS JOIN devices ON ordinal = gpu",
			"SELECT name, cuda_cores FROM jobs LEFT JOIN devices ON ordinal = i",
			"SELECT (SELECT name || cuda_cores FROM devices WHERE ordinal = gpu) FROM jobs",
		},
		"SELECT power_watts FROM gpu_metrics":        {"SELECT power_watts FROM jobs CROSS JOIN gpu_metrics ON gpu_index = i"},
		"SELECT value FROM attributes WHERE id = 13": {"SELECT gpu_attribute(gpu, 'clock_rate') FROM jobs"},
	} {
		m.Calls()
		testenv.Query(t, conn, scan)
		most := len(m.Calls())
		for _, join := range joins {
			if testenv.Query(t, conn, join); len(m.Calls()) > most {
				t.Errorf("%s made more than %d calls", join, most)
			}
		}
	}
}

const moving = "nvmlDeviceGetTemperature * = {n}"

func TestOneReadingPerStatement(t *testing.T) {
	testenv.Play(t, "node", moving)
	conn := connect(t)
	for query, want := range map[string]string{
		"SELECT count(*) FROM gpu_metrics a JOIN gpusql_gpu_metrics b USING (gpu_index) WHERE a.temperature_celsius = b.temperature_celsius AND b.power_watts > 0": "8",
		"SELECT count(*) FROM gpu_metrics WHERE temperature_celsius = (SELECT max(temperature_celsius) FROM gpu_metrics)":                                          "1",
		"SELECT count(*) FROM gpu_metrics a WHERE temperature_celsius = (SELECT temperature_celsius FROM gpu_metrics WHERE gpu_uuid = a.gpu_uuid)":                 "8",
		"SELECT count(*) FROM (SELECT temperature_celsius, read_at FROM gpu_metrics UNION SELECT temperature_celsius, read_at FROM gpu_metrics WHERE rowid >= 0)":  "8",
	} {
		if got := testenv.Query(t, conn, query); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

// A half-read statement neither freezes later ones, nor loses its own reading to them.
func TestInterleavedStatements(t *testing.T) {
	testenv.Play(t, "node", moving)
	conn := connect(t)
	outer, err := conn.QueryContext(t.Context(), "SELECT temperature_celsius = (SELECT temperature_celsius FROM gpu_metrics WHERE gpu_index = a.gpu_index) FROM gpu_metrics a")
	testenv.Must(t, err)
	defer outer.Close()
	seen := map[int]bool{}
	for outer.Next() {
		var equal bool
		if testenv.Must(t, outer.Scan(&equal)); !equal {
			t.Error("the outer statement saw two readings")
		}
		inner, err := conn.QueryContext(t.Context(), "SELECT temperature_celsius FROM gpu_metrics")
		testenv.Must(t, err)
		t.Cleanup(func() { _ = inner.Close() }) // left half-read
		var temperature int
		inner.Next()
		testenv.Must(t, errors.Join(inner.Scan(&temperature), inner.Err()))
		seen[temperature] = true
	}
	if testenv.Must(t, outer.Err()); len(seen) != 8 {
		t.Errorf("eight statements saw %v", seen)
	}
}

func TestPreparedStatementReadsAfresh(t *testing.T) {
	testenv.Play(t, "h100", moving)
	statement, err := connect(t).PrepareContext(t.Context(), "SELECT temperature_celsius FROM gpu_metrics")
	testenv.Must(t, err)
	defer statement.Close()
	var first, second int
	if testenv.Must(t, errors.Join(statement.QueryRow().Scan(&first), statement.QueryRow().Scan(&second))); first == second {
		t.Errorf("both runs gave %d", first)
	}
}

func TestPoolsAreApart(t *testing.T) {
	var all sync.WaitGroup
	for name, want := range map[string]string{"h100": "'NVIDIA H100 80GB HBM3'", "h200": "'NVIDIA H200'"} {
		source, err := schema.Demo(name)
		testenv.Must(t, err)
		db := sql.OpenDB(vtab.NewConnector(source, ":memory:"))
		t.Cleanup(func() { _ = db.Close() })
		for range 16 {
			all.Go(func() {
				for range 20 {
					if rows, err := testenv.Try(db, "SELECT name FROM devices"); err != nil || rows[0] != want {
						t.Errorf("%s: %v, %v", name, rows, err)
					}
				}
			})
		}
	}
	all.Wait()
	plain, err := sql.Open("sqlite3", ":memory:")
	testenv.Must(t, err)
	defer plain.Close()
	if _, err := testenv.Try(plain, "SELECT * FROM devices"); err == nil {
		t.Error("an unrelated connection has our tables")
	}
}

func TestCancellingEndsAWaitOnTheDriver(t *testing.T) {
	m := testenv.Play(t, "h100", "cuDeviceGetName * = hang")
	conn := connect(t)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := conn.ExecContext(ctx, "SELECT name FROM devices"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	m.Become("h200")
	if got := testenv.Query(t, conn, "SELECT name FROM devices"); got != "'NVIDIA H200'" {
		t.Error(got)
	}
}
