package bench

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
)

// hosts writes snapshot files of eight GPUs each. One in fifty has another VBIOS.
func hosts(b *testing.B, count int) []string {
	dir := b.TempDir()
	gpusql(b, "--demo", "snapshot", filepath.Join(dir, "model")).time(b)
	model := testenv.Read(b, filepath.Join(dir, "model"))
	files := make([]string, count)
	for i := range files {
		files[i] = testenv.Write(b, filepath.Join(dir, fmt.Sprint(i, ".db")), model)
		db, err := sql.Open("sqlite3", files[i]+"?_sync=OFF")
		testenv.Must(b, err)
		_, err = db.Exec(fmt.Sprintf(`UPDATE snapshots SET host = 'node%d', snapshot_uuid = lower(hex(randomblob(18)));
			UPDATE gpus SET vbios_version = '96.00.74.00.01' WHERE %[1]d %% 50 = 7`, i))
		testenv.Must(b, err)
		testenv.Must(b, db.Close())
	}
	return files
}

func BenchmarkFleet(b *testing.B) {
	files := hosts(b, 1000)
	var fleet string
	dir := b.TempDir()
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint("merge-", count), func(b *testing.B) {
			fleet = filepath.Join(dir, fmt.Sprint(count, ".db"))
			took, megabytes := gpusql(b, append([]string{"merge", fleet}, files[:count]...)...).peak(b)
			report(b, took.Seconds(), "s")
			report(b, megabytes, "MB")
		})
	}
	b.Run("drift-1000", func(b *testing.B) { report(b, gpusql(b, "run", "drift", "--db", fleet).time(b).Seconds(), "s") })
}

// BenchmarkDayOfMetrics records 86,400 snapshots of eight GPUs as fast as it can,
// and reports the file's size and how memory grew after the first hour's.
func BenchmarkDayOfMetrics(b *testing.B) {
	path := filepath.Join(b.TempDir(), "day.db")
	db, err := sql.Open("sqlite3", path+"?_sync=OFF")
	testenv.Must(b, err)
	defer db.Close()
	source, err := schema.Demo("node")
	testenv.Must(b, err)
	writer, err := snapshot.NewWriter(b.Context(), db, source.Schema())
	testenv.Must(b, err)
	defer writer.Close()
	metrics, _ := source.Schema().Table("gpu_metrics")
	var early int
	for second := range 86_400 {
		s, err := snapshot.Take(b.Context(), source, []table.Table{metrics}, false)
		testenv.Must(b, err)
		err = writer.Append(b.Context(), 0, s)
		testenv.Must(b, err)
		if second == 3600 {
			runtime.GC()
			early = testenv.StatusKiB(os.Getpid(), "VmRSS")
		}
	}
	runtime.GC()
	file, err := os.Stat(path)
	testenv.Must(b, err)
	report(b, float64(file.Size())/1e6, "file-MB")
	report(b, float64(testenv.StatusKiB(os.Getpid(), "VmRSS")-early)*1024/1e6, "growth-MB")
}

func BenchmarkHosts(b *testing.B) {
	const query = "SELECT name, utilization_percent FROM gpus JOIN gpu_metrics USING (gpu_index)"
	machine := append(testenv.NewMachine(b, "node").Variables(), "FAKE_GPU_LOG=")
	b.Run("100-by-ssh", func(b *testing.B) {
		env := testenv.ServeSSH(b, machine, `eval "$SSH_ORIGINAL_COMMAND"`)
		peer := program("sh", "-c", "seq 100 | xargs -P 64 -I{} ssh -o BatchMode=yes -- n{} true")
		race(b, gpusql(b, "--hosts", "n[1-100]", query).with(env...), peer.with(env...), 1, 0, 1.5)
	})
	b.Run("1000-by-via", func(b *testing.B) {
		path := "PATH=" + filepath.Dir(testenv.Program(b, "gpusql")) + ":" + os.Getenv("PATH")
		took, megabytes := gpusql(b, "--hosts", "n[1-1000]", "--via", "env GPUSQL_FROM=demo HOST={}",
			query).with(path).peak(b)
		report(b, took.Seconds(), "s")
		report(b, megabytes, "MB")
		report(b, 300, "target")
	})
}
