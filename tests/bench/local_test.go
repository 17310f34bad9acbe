package bench

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
)

func rows(n int) string {
	return fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "+
		"SELECT i, 'run-' || i AS name, i / 7.0 AS loss, i %% 8 AS gpu FROM n", n)
}

func BenchmarkSelectOne(b *testing.B) {
	race(b, gpusql(b, "SELECT 1"), program(testenv.Need(b, "sqlite3"), ":memory:", "SELECT 1"), 501, 0, 1.6)
}

// BenchmarkStart holds the command's start against the least that any program with cgo needs.
func BenchmarkStart(b *testing.B) {
	dir := b.TempDir()
	source := testenv.Write(b, dir+"/main.go", "package main\n\nimport \"C\"\n\nfunc main() {}\n")
	testenv.Go(b, "build", "-o", dir+"/empty", source)
	race(b, gpusql(b, "SELECT 1"), program(dir+"/empty"), 501, 0, 1.8)
}

// BenchmarkEmptyGoProgram shows the part of every run that is not gpusql's to save.
func BenchmarkEmptyGoProgram(b *testing.B) {
	race(b, program(testenv.Program(b, "empty")), program(testenv.Need(b, "sqlite3"), ":memory:", "SELECT 1"), 501, 0, 0)
}

func BenchmarkMillionRowsCSV(b *testing.B) {
	db := filepath.Join(b.TempDir(), "runs.db")
	gpusql(b, "--db", db, "CREATE TABLE runs AS "+rows(1_000_000)).time(b)
	race(b, gpusql(b, "--db", db, "--csv", "SELECT * FROM runs"),
		program(testenv.Need(b, "sqlite3"), "-csv", db, "SELECT * FROM runs"), 5, 0, 1)
}

func BenchmarkTenMillionRows(b *testing.B) {
	for _, format := range []string{"list", "csv", "json", "table"} {
		b.Run(format, func(b *testing.B) {
			took, megabytes := gpusql(b, "--format", format, rows(10_000_000)).peak(b)
			report(b, took.Seconds(), "s")
			report(b, megabytes, "MB")
			report(b, 64, "target")
		})
	}
}

func BenchmarkFakeDriver(b *testing.B) {
	machine := func(rules ...string) []string {
		return append(testenv.NewMachine(b, "node", rules...).Variables(), "FAKE_GPU_LOG=")
	}
	delays := "include " + testenv.Path("testdata/machines/delays.txt")
	metrics := gpusql(b, "SELECT * FROM gpu_metrics")
	b.Run("8-GPUs-against-1", func(b *testing.B) {
		race(b, metrics.with(machine(delays)...), metrics.with(machine(delays, "nvmlDeviceGetCount_v2 = 1")...), 41, 0, 1.5)
	})
	b.Run("scrape", func(b *testing.B) { scrapeTime(b, "--from", "demo:h100", "--dcgm") })
	b.Run("overview-memory", func(b *testing.B) { overviewMemory(b, machine()...) })
	b.Run("extension", func(b *testing.B) { extensionLatency(b, machine("nvmlDeviceGetCount_v2 = 1")...) })
}

// BenchmarkSelfJoin holds a join of 8,000 processes against one of 800.
func BenchmarkSelfJoin(b *testing.B) {
	join := func(count int) job {
		list := fmt.Sprintf("nvmlDeviceGetComputeRunningProcesses 0 = 4000001-%d:1000", 4_000_000+count)
		return gpusql(b, "SELECT count(*) FROM gpu_processes AS a JOIN gpu_processes AS b USING (pid)").
			with(append(testenv.NewMachine(b, "h100", list).Variables(), "FAKE_GPU_LOG=")...)
	}
	race(b, join(8000), join(800), 11, 0, 15)
}

func Benchmark256GPUs(b *testing.B) {
	for _, wiring := range []string{"nvswitch", "eight"} {
		machine := testenv.NewMachine(b, wiring, "include "+testenv.Path("testdata/machines/256.txt"))
		for _, query := range []string{"topo", "peer-matrix"} {
			b.Run(wiring+"/"+query, func(b *testing.B) {
				report(b, gpusql(b, "run", query).with(append(machine.Variables(), "FAKE_GPU_LOG=")...).time(b).Seconds(), "s")
				report(b, 3, "target")
			})
		}
	}
}

// BenchmarkFirstRow times how long a row that is ready waits while its query goes on.
func BenchmarkFirstRow(b *testing.B) {
	command := gpusql(b,
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i = 1").command()
	out, err := command.StdoutPipe()
	testenv.Must(b, err)
	began := time.Now()
	testenv.Must(b, command.Start())
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()
	_, err = io.ReadFull(out, make([]byte, 1))
	testenv.Must(b, err)
	report(b, time.Since(began).Seconds()*1000, "ms")
	report(b, 100, "target")
}
