package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

const fleetAnswer = "NVIDIA H100 80GB HBM3|580.178.04|4|32\nNVIDIA H200|580.178.04|2|2\n"

// exportFleet has six hosts write to one folder, each once after every snapshot.
func exportFleet(t testing.TB) string {
	dir, gpusql := t.TempDir(), testenv.Program(t, "gpusql")
	for host, demo := range []string{"node", "node", "node", "node", "h200", "h200"} {
		file := filepath.Join(dir, fmt.Sprint(host, ".db"))
		for range 2 {
			testenv.Run(t, gpusql, "snapshot", file, "--from", "demo:"+demo)
			testenv.Run(t, gpusql, "--db", file, fmt.Sprintf("UPDATE snapshots SET host = 'node%d'", host))
			testenv.Run(t, testenv.Program(t, "gpusql-exporter"), "parquet", file, dir+"/fleet")
		}
	}
	return dir + "/fleet"
}

func TestFleetInDuckDB(t *testing.T) {
	t.Parallel()
	duckdb, dir := testenv.Need(t, "duckdb"), exportFleet(t)
	var views string
	for _, name := range []string{"gpus", "gpu_driver", "gpu_metrics", "mig_devices"} {
		views += fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet('%s/%[1]s/*.parquet', union_by_name = true);", name, dir)
	}
	for query, want := range map[string]string{
		testenv.Read(t,
			testenv.Path("docs/examples/fleet.sql")): fleetAnswer,
		"SELECT count(*), count(fan_percent), max(power_watts), epoch(max(read_at)) FROM gpu_metrics":                     "68|0|698.75|1769860800.0\n",
		"SELECT DISTINCT typeof(host), typeof(taken_at), typeof(used_memory_bytes), typeof(power_watts) FROM gpu_metrics": "VARCHAR|TIMESTAMP WITH TIME ZONE|BIGINT|DOUBLE\n",
		"SELECT count(*) FROM mig_devices": "0\n",
	} {
		if got := testenv.Run(t, duckdb, "-list", "-noheader", "-c", views+query); got != want {
			t.Errorf("%s:\n%s", query, got)
		}
	}
}

// `make spark` runs this. It is a benchmark so that the ordinary tests leave it out, as it takes a JVM and a minute.
func BenchmarkFleetInSpark(b *testing.B) {
	c := exec.Command(testenv.Need(b, "spark-submit"), "--master", "local-cluster[2,1,1024]", "--conf",
		"spark.ui.enabled=false",
		"--conf", "spark.scheduler.minRegisteredResourcesRatio=1", "--conf", "spark.cores.max=2",
		testenv.Path("docs/examples/fleet_spark.py"), exportFleet(b))
	c.Dir, c.Env = b.TempDir(), append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
	out := testenv.Output(b, c)
	b.Log(out)
	if !strings.Contains(out, fleetAnswer+"executors: 2\n") {
		b.Fail()
	}
}
