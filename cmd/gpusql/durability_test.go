package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
)

// checkWhole fails unless a file holds only whole snapshots of the demo, and returns their number.
func checkWhole(t *testing.T, file string) (snapshots int) {
	t.Helper()
	if gpusql(t, nil, "--db", file, "SELECT count(*) FROM sqlite_schema") == "0" {
		return 0
	}
	tables := strconv.Itoa(len(snapshot.Usual(schema.Live().Schema())))
	got := gpusql(t, nil, "--db", file, "PRAGMA integrity_check", `SELECT count(*),
		(SELECT count(*) FROM gpus) = 8 * count(*) AND (SELECT count(*) FROM attributes) = 1184 * count(*)
		AND (SELECT count(*) FROM gpu_driver) = count(*) AND (SELECT count(*) FROM snapshot_tables) = `+tables+` * count(*) FROM snapshots`)
	if _, err := fmt.Sscanf(got, "ok\n%d|1", &snapshots); err != nil {
		t.Fatalf("%s: %s", file, got)
	}
	return snapshots
}

func TestKillNeverLeavesAPartialSnapshot(t *testing.T) {
	t.Parallel()
	dir, dice := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	inputs := make([]string, 8)
	began := time.Now()
	for i := range inputs {
		inputs[i] = filepath.Join(dir, fmt.Sprint("input", i))
		gpusql(t, nil, "--demo", "snapshot", inputs[i])
	}
	span := time.Since(began) / 3 // a few snapshots' worth, however fast this machine is
	midway := 0
	for round := range testenv.Rounds(100) {
		file := filepath.Join(dir, fmt.Sprint("output", round/4))
		c := command(t, nil, "--demo", "snapshot", file, "--every", "1ms")
		if round%2 == 1 {
			c = command(t, nil, append([]string{"merge", file}, inputs...)...)
		}
		testenv.Must(t, c.Start())
		time.Sleep(time.Duration(dice.Int64N(int64(span))))
		_, _ = c.Process.Kill(), c.Wait()
		if _, err := os.Stat(file + "-journal"); err == nil {
			midway++
		}
		played := try(command(t, nil, "--from", file, "SELECT count(*) FROM gpus"))
		if snapshots := checkWhole(t, file); snapshots > 0 && played.stdout != "8\n" {
			t.Fatalf("round %d: %+v", round, played)
		}
	}
	t.Logf("%d kills fell inside a transaction", midway)
	if midway == 0 {
		t.Fail()
	}
}

func TestFullDiskLeavesTheFileWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file, input := filepath.Join(dir, "full.db"), filepath.Join(dir, "input.db")
	gpusql(t, nil, "--demo", "snapshot", file)
	gpusql(t, nil, "--demo", "snapshot", input)
	info, err := os.Stat(file)
	testenv.Must(t, err)
	for _, args := range []string{"--demo snapshot " + file, "merge " + file + " " + input} {
		// A limit on file size fails writes as a full disk does, and takes no privileges.
		result := try(exec.Command("sh", "-c",
			fmt.Sprintf("ulimit -f %d; exec %s %s", info.Size()/512+64, testenv.Program(t, "gpusql"), args)))
		if result.code != 1 || !strings.Contains(result.stderr, file) || checkWhole(t, file) != 1 {
			t.Errorf("%s: %+v", args, result)
		}
	}
}

func TestRecordersAndAReaderShareAFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "shared.db")
	counted := start(t, command(t, nil, "--demo", "snapshot", file, "--every", "50ms", "--count", "10"))
	endless := command(t, nil, "--demo", "snapshot", file, "--every", "50ms")
	var said strings.Builder
	endless.Stderr = &said
	start(t, endless)
	testenv.Eventually(t, "a snapshot", func() bool { return try(command(t, nil, "--from", file, "SELECT 1")).code == 0 })
	testenv.Eventually(t, "both to record", func() bool {
		return gpusql(t, nil, "--from", file, "SELECT count(*) FROM attributes") == "1184" &&
			gpusql(t, nil, "--db", file, "SELECT count(*) > 12 FROM snapshots") == "1"
	})
	testenv.Must(t, endless.Process.Signal(os.Interrupt))
	if a, b := exitCode(counted), exitCode(endless); a != 0 || b != 0 || checkWhole(t, file) < 13 {
		t.Errorf("exit codes %d and %d: %s", a, b, &said)
	}
}

func TestCtrlCEndsAWaitOnTheDriver(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t, "h100", "cuDeviceGetName * = hang", "delay cuInit = 200000")
	c := start(t, command(t, m.Env("GPUSQL_DRIVER_TIMEOUT=10m"), "SELECT name FROM devices"))
	testenv.Eventually(t, "the call", func() bool { return slices.Contains(m.Calls(), "cuDeviceGetName 0") })
	testenv.Must(t, c.Process.Signal(os.Interrupt))
	sent := time.Now()
	if code := exitCode(c); code != 130 {
		t.Errorf("exit code %d", code)
	}
	t.Logf("ended after %v", time.Since(sent))
	testenv.Eventually(t, "the worker to leave", func() bool { return m.Workers() == nil })
}

func TestWatchOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t, "h100", "nvmlDeviceGetName * = crash")
	c := command(t, m.Env(), "--watch", "20ms", "--csv", "SELECT name FROM gpus")
	output, err := c.StdoutPipe()
	testenv.Must(t, err)
	c.Stderr = c.Stdout
	start(t, c)
	lines := bufio.NewScanner(output)
	await := func(want string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), want) {
				return
			}
		}
		t.Fatalf("it ended before %q", want)
	}
	await("worker died")
	m.Become("h100")
	await("name")
	await("H100")
	m.Become("h100", "nvmlDeviceGetName * = crash")
	await("worker died")
	m.Become("h200")
	await("H200")
}
