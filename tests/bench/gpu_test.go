package bench

import (
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
)

func BenchmarkGPU(b *testing.B) {
	testenv.NeedGPU(b)
	// The gap lets a worker finish leaving, so that it is not charged to the peer.
	const runs, gap = 31, 50 * time.Millisecond
	static := gpusql(b, "SELECT name, compute_capability, total_memory_bytes FROM gpus")
	live := gpusql(b, "SELECT utilization_percent, used_memory_bytes, temperature_celsius, power_watts FROM gpu_metrics")
	properties := gpusql(b, "SELECT * FROM properties")
	smiStatic := program("nvidia-smi", "--query-gpu=name,compute_cap,memory.total", "--format=csv,noheader")
	smiLive := program("nvidia-smi", "--query-gpu=utilization.gpu,memory.used,temperature.gpu,power.draw", "--format=csv,noheader")
	runtime := program(testenv.NVCC(b, testenv.Path("testdata/cuda/properties.cu")))

	b.Run("static", func(b *testing.B) { race(b, static, smiStatic, runs, gap, 0.95) })
	b.Run("live", func(b *testing.B) { race(b, live, smiLive, runs, gap, 0.95) })
	b.Run("static-no-gap", func(b *testing.B) { race(b, static, smiStatic, runs, 0, 0) })
	b.Run("overview", func(b *testing.B) { race(b, gpusql(b, "run", "overview"), program("nvidia-smi"), runs, gap, 0.35) })
	b.Run("health", func(b *testing.B) {
		race(b, gpusql(b, "SELECT * FROM gpu_health"), program("nvidia-smi", "-q"), runs, gap, 0.5)
	})
	b.Run("check", func(b *testing.B) { race(b, gpusql(b, "check"), runtime, 15, 300*time.Millisecond, 0) })
	b.Run("who", func(b *testing.B) { race(b, gpusql(b, "run", "who"), program("nvidia-smi"), runs, gap, 0) })
	b.Run("properties", func(b *testing.B) { race(b, properties, runtime, 15, 300*time.Millisecond, 0.80) })
	b.Run("properties-no-gap", func(b *testing.B) { race(b, properties, runtime, 9, 0, 0) })
	// A kept worker holds the driver open, which also speeds up the peer.
	kept := func(ours, peer job) func(*testing.B) {
		return func(b *testing.B) {
			env := []string{"GPUSQL_KEEP_ALIVE=1m", "XDG_RUNTIME_DIR=", "TMPDIR=" + b.TempDir()}
			defer gpusql(b, "worker", "--stop").with(env...).time(b)
			race(b, ours.with(env...), peer, runs, gap, 0.20)
		}
	}
	b.Run("kept-static", kept(static, smiStatic))
	b.Run("kept-live", kept(live, smiStatic))
	b.Run("kept-properties", kept(properties, smiStatic))
	b.Run("empty-go-program", func(b *testing.B) { race(b, program(testenv.Program(b, "empty")), smiStatic, runs, gap, 0) })
	b.Run("extension", func(b *testing.B) {
		extensionLatency(b)
		report(b, 150, "target")
	})
	b.Run("overview-memory", func(b *testing.B) { overviewMemory(b) })
}
