package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/testenv"
)

// pauseReader holds a reader's lock on a file, as a query that is piped into a pager does.
func pauseReader(t *testing.T, file string) (resume func()) {
	db, err := sql.Open("sqlite3", file)
	testenv.Must(t, err)
	rows, err := db.Query("SELECT * FROM gpus")
	testenv.Must(t, err)
	rows.Next()
	resume = func() { _, _ = rows.Close(), db.Close() }
	t.Cleanup(resume)
	return resume
}

// startAndAwait starts a command, and returns once its standard error has a text. rest waits for the remainder.
func startAndAwait(t *testing.T, c *exec.Cmd, text string) (rest func() string) {
	stderr, err := c.StderrPipe()
	testenv.Must(t, err)
	start(t, c)
	lines := bufio.NewScanner(stderr)
	for !strings.Contains(lines.Text(), text) {
		if !lines.Scan() {
			t.Fatalf("it ended without %q", text)
		}
	}
	return func() (text string) {
		for lines.Scan() {
			text += lines.Text() + "\n"
		}
		return text
	}
}

func TestAPausedReaderLeavesNoGapInASeries(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "series.db")
	gpusql(t, nil, "--demo", "snapshot", file, "--tables", "gpus")
	resume := pauseReader(t, file)
	c := command(t, nil, "--demo", "snapshot", file, "--tables", "gpu_metrics", "--every", "100ms", "--count", "10")
	startAndAwait(t, c, "snapshots wait in memory")
	released := gpusql(t, nil, "SELECT ago(0)")
	resume()
	// The warning comes after two seconds, so most beats are from before it.
	query := "SELECT count(*), sum(taken_at < :released) > 5 FROM snapshots WHERE snapshot_id > 1"
	if code, got := exitCode(c), gpusql(t, nil, "--db", file, "--param", "released="+released, query); code != 0 ||
		got != "10|1" {
		t.Errorf("exit code %d, and %s", code, got)
	}
}

func TestWhatALockKeepsOutOfAFileIsNotLost(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "series.db")
	gpusql(t, nil, "--demo", "snapshot", file)
	resume := pauseReader(t, file)
	run := try(command(t, nil, "exec", "--demo", "--record", file, "--label", "locked", "true"))
	c := command(t, nil, "--demo", "snapshot", file, "--every", "5ms")
	rest := startAndAwait(t, c, "is still locked, so snapshots go to")
	testenv.Must(t, c.Process.Signal(os.Interrupt))
	said := rest()
	if exitCode(c) != 1 || run.code != 0 || !strings.Contains(said, "run: gpusql merge") ||
		!strings.Contains(run.stderr, "run: gpusql merge") || checkWhole(t, file) != 1 {
		t.Fatalf("exit code %d: %s, and %+v", c.ProcessState.ExitCode(), said, run)
	}
	resume()
	spares, _ := filepath.Glob(file + ".*.db")
	gpusql(t, nil, append([]string{"merge", file}, spares...)...)
	if got := gpusql(t, nil, "--db", file, "SELECT count(run) > 0, count(*) > 20 FROM snapshots"); got != "1|1" {
		t.Error(got)
	}
}

func TestAnInterruptedRecorderWaitsOutABriefLock(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "series.db")
	gpusql(t, nil, "--demo", "snapshot", file)
	resume := pauseReader(t, file)
	// The reader lets go at the last moment, which is that of the warning.
	recorder := machine.Recorder{Path: file, Mode: machine.Public, Warn: func(string, ...any) { resume() }}
	ctx, interrupt := context.WithCancel(t.Context())
	testenv.Must(t, recorder.Open(ctx))
	testenv.Must(t, recorder.Add(&snapshot.Snapshot{UUID: "late", Host: "a", TakenAt: historyTime(0)}))
	interrupt()
	added, err := recorder.Close(ctx)
	if got := gpusql(t, nil, "--db", file, "SELECT count(*) FROM snapshots"); added != 1 || err != nil || got != "2" {
		t.Errorf("%d added, and the file has %s: %v", added, got, err)
	}
}

func TestMergesThatNeedEachOthersFileBothEnd(t *testing.T) {
	t.Parallel()
	for round := range 3 {
		x, y := filepath.Join(t.TempDir(), "x.db"), filepath.Join(t.TempDir(), "y.db")
		for _, file := range []string{x, y} {
			gpusql(t, nil, "--demo", "snapshot", file, "--every", "1ms", "--count", "3")
		}
		// A paused reader of each file makes the two start together.
		resumeX, resumeY := pauseReader(t, x), pauseReader(t, y)
		one, other := start(t, command(t, nil, "merge", x, y)), start(t, command(t, nil, "merge", y, x))
		time.Sleep(100 * time.Millisecond)
		resumeX()
		resumeY()
		if a, b := exitCode(one), exitCode(other); a != 0 || b != 0 || checkWhole(t, x) != 6 || checkWhole(t, y) != 6 {
			t.Fatalf("round %d: exit codes %d and %d", round, a, b)
		}
	}
}

func TestAMergeGivesUpOnAPausedReader(t *testing.T) {
	t.Parallel()
	out, in := filepath.Join(t.TempDir(), "out.db"), filepath.Join(t.TempDir(), "in.db")
	gpusql(t, nil, "--demo", "snapshot", out)
	gpusql(t, nil, "--demo", "snapshot", in)
	pauseReader(t, out)
	file, err := machine.CreateSnapshots(t.Context(), out, machine.Public)
	testenv.Must(t, err)
	defer file.Close()
	if _, err := mergeOne(t.Context(), file, in, 300*time.Millisecond); !errors.Is(err, machine.ErrLocked) ||
		checkWhole(t, out) != 1 {
		t.Error(err)
	}
}

func TestAReaderWithoutWriteAccessIsToldOfTheJournal(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "journal")
	testenv.Must(t, err)
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "killed.db")
	gpusql(t, nil, "--demo", "snapshot", file)
	writer := command(t, nil, "--db", file, "PRAGMA cache_size = 1; BEGIN; DELETE FROM attributes; SELECT 'begun'",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n")
	firstLine(t, writer)
	_, _ = writer.Process.Kill(), writer.Wait()
	testenv.Must(t, errors.Join(os.Chmod(file, 0o444), os.Chmod(file+"-journal", 0o444), os.Chmod(dir, 0o755)))
	for _, flag := range []string{"--from", "--db"} {
		c := command(t, nil, flag, file, "SELECT count(*) FROM attributes")
		c.Dir = "/"
		if os.Geteuid() == 0 {
			c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		if got := try(c); got.code != 1 || !strings.Contains(got.stderr, fmt.Sprintf("left %s-journal", file)) ||
			strings.Contains(got.stderr, "write") {
			t.Errorf("%s: %+v", flag, got)
		}
	}
}
