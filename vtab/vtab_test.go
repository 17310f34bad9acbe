package vtab_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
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
	testenv.Query(t, conn, "SELECT 1, format_bytes(1), count(*) FROM gpu_catalog")
	if len(m.Calls()) > 0 {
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
	testenv.Query(t, conn, "CREATE TABLE jobs AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i "+
		"< 999) SELECT i, i % 8 AS gpu FROM n")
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
			testenv.Query(t, conn, join)
			if len(m.Calls()) > most {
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
		"SELECT count(*) FROM gpu_metrics a JOIN gpusql_gpu_metrics b USING (gpu_index) WHERE a.temperature_celsius = " +
			"b.temperature_celsius AND b.power_watts > 0": "8",
		"SELECT count(*) FROM gpu_metrics WHERE temperature_celsius = (SELECT max(temperature_celsius) FROM gpu_metrics)": "1",
		"SELECT count(*) FROM gpu_metrics a WHERE temperature_celsius = (SELECT temperature_celsius FROM gpu_metrics WHERE " +
			"gpu_uuid = a.gpu_uuid)": "8",
		"SELECT count(*) FROM (SELECT temperature_celsius, read_at FROM gpu_metrics UNION SELECT temperature_celsius, " +
			"read_at FROM gpu_metrics WHERE rowid >= 0)": "8",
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
	outer, err := conn.QueryContext(t.Context(), "SELECT temperature_celsius = (SELECT temperature_celsius FROM "+
		"gpu_metrics WHERE gpu_index = a.gpu_index) FROM gpu_metrics a")
	testenv.Must(t, err)
	defer outer.Close()
	seen := map[int]bool{}
	for outer.Next() {
		var equal bool
		testenv.Must(t, outer.Scan(&equal))
		if !equal {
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
	testenv.Must(t, outer.Err())
	if len(seen) != 8 {
		t.Errorf("eight statements saw %v", seen)
	}
}

func TestPreparedStatementReadsAfresh(t *testing.T) {
	testenv.Play(t, "h100", moving)
	statement, err := connect(t).PrepareContext(t.Context(), "SELECT temperature_celsius FROM gpu_metrics")
	testenv.Must(t, err)
	defer statement.Close()
	var first, second int
	testenv.Must(t, errors.Join(statement.QueryRow().Scan(&first), statement.QueryRow().Scan(&second)))
	if first == second {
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

// The outer statement opens further cursors, and calls a function, while others lie half read.
func TestLateCursorsKeepTheirStatementsReading(t *testing.T) {
	testenv.Play(t, "node", moving, "cuDeviceGetAttribute * 13 = {n}")
	conn := connect(t)
	const first = "temperature_celsius FROM gpu_metrics WHERE gpu_index = 0"
	for _, query := range []string{
		"SELECT " + first + " UNION ALL SELECT " + first + " UNION ALL SELECT (SELECT " + first + ")",
		"SELECT (SELECT " + first + " AND key >= 0) FROM json_each('[1,2,3]')",
		"SELECT value FROM attributes WHERE ordinal = 0 AND id = 13 UNION ALL SELECT gpu_attribute(0, " +
			"13) FROM json_each('[1,2]')",
	} {
		outer, err := conn.PrepareContext(t.Context(), query)
		testenv.Must(t, err)
		defer outer.Close()
		for range 2 { // the second time it has been prepared again
			if seen, err := readBetweenOthers(t, conn, outer); err != nil || len(seen) != 3 || len(slices.Compact(seen)) != 1 {
				t.Errorf("%s: %v, %v", query, seen, err)
			}
			testenv.Query(t, conn, "CREATE TABLE t (x)")
			testenv.Query(t, conn, "DROP TABLE t")
		}
	}
	// A reading that only a function has used cannot be told from its plan.
	outer, err := conn.PrepareContext(t.Context(),
		"SELECT gpu_attribute(0, 13) UNION ALL SELECT value FROM attributes WHERE id = 13")
	testenv.Must(t, err)
	defer outer.Close()
	if seen, err := readBetweenOthers(t, conn, outer); err == nil ||
		!strings.Contains(err.Error(), "half-read statements") {
		t.Errorf("%v, %v", seen, err)
	}
}

// readBetweenOthers leaves a new statement half read after each row.
func readBetweenOthers(t *testing.T, conn *sql.Conn, statement *sql.Stmt) (seen []int, err error) {
	rows, err := statement.QueryContext(t.Context())
	testenv.Must(t, err)
	defer rows.Close()
	for rows.Next() {
		var value int
		testenv.Must(t, rows.Scan(&value))
		seen = append(seen, value)
		other, err := conn.QueryContext(t.Context(), "SELECT temperature_celsius FROM gpu_metrics")
		testenv.Must(t, err)
		defer other.Close()
		other.Next()
	}
	return seen, rows.Err()
}

func TestHungGPUKeepsThreadsFlat(t *testing.T) {
	threads := func() int { return testenv.StatusKiB(os.Getpid(), "Threads") }
	for _, rules := range [][]string{
		{"nvmlDeviceGetPowerUsage 0 = hang"},
		{"nvmlDeviceGet[!H]* 0 = hang", "nvmlDeviceGet* 0 * = hang"},
	} {
		m := testenv.Play(t, "h100", rules...)
		db := sql.OpenDB(vtab.NewConnector(schema.Live(schema.DriverTimeout(time.Second)), ":memory:"))
		defer db.Close()
		const query = "SELECT status, quote(power_watts) FROM gpus JOIN gpu_metrics USING (gpu_index)"
		testenv.Query(t, db, query)
		if calls := m.Calls(); len(calls) < 8 {
			t.Error(calls)
		}
		t.Setenv("FAKE_GPU_LOG", "")
		before := threads()
		for range 1000 {
			if got := testenv.Query(t, db, query); got != "'timeout'|'NULL'" {
				t.Fatal(got)
			}
		}
		if after := threads(); after > before+8 { // the runtime adds a few of its own
			t.Errorf("%s: %d threads, then %d", rules, before, after)
		}
	}
}

func TestDriverErrorIsFoundThroughDatabaseSQL(t *testing.T) {
	testenv.Play(t, "no-fabric-manager")
	conn := connect(t)
	const query = "SELECT name FROM devices"
	prepared, err := conn.PrepareContext(t.Context(), query)
	testenv.Must(t, err)
	defer prepared.Close()
	_, queryErr := testenv.Try(conn, query)
	_, execErr := conn.ExecContext(t.Context(), query)
	_, preparedExecErr := prepared.Exec()
	for _, err := range []error{queryErr, execErr, preparedExecErr, prepared.QueryRow().Scan(new(string))} {
		_, ours := errors.AsType[*table.DriverError](err)
		if _, theirs := errors.AsType[sqlite3.Error](err); !ours || !theirs || !errors.Is(err, cudasrc.ErrSystemNotReady) {
			t.Errorf("%#v", err)
		}
	}
	if _, err := testenv.Try(conn, "SELECT nope"); reflect.TypeOf(err) != reflect.TypeFor[sqlite3.Error]() {
		t.Errorf("%#v", err)
	}
	testenv.Must(t, conn.Raw(func(raw any) error {
		return raw.(interface{ Unwrap() *sqlite3.SQLiteConn }).Unwrap().RegisterFunc("mine", strings.ToUpper, true)
	}))
	if got := testenv.Query(t, conn, "SELECT mine('a')"); got != "'A'" {
		t.Error(got)
	}
}
