package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

// kept is a fake machine on which commands keep their worker.
type kept struct {
	*testenv.Machine
	t      *testing.T
	folder string
}

func keep(t *testing.T, rules ...string) kept {
	t.Parallel()
	folder, err := os.MkdirTemp("", "kept") // short enough for a socket
	testenv.Must(t, err)
	k := kept{testenv.NewMachine(t, "node", rules...), t, folder}
	t.Cleanup(func() {
		try(command(t, k.env(), "worker", "--stop"))
		_ = os.RemoveAll(folder)
	})
	return k
}

func (k kept) env(more ...string) []string {
	return k.Env(append([]string{"GPUSQL_KEEP_ALIVE=2m", "XDG_RUNTIME_DIR=" + k.folder}, more...)...)
}

func (k kept) count(want string, more ...string) {
	k.t.Helper()
	if got := gpusql(k.t, k.env(more...), "SELECT count(*) FROM devices"); got != want {
		k.t.Errorf("%s devices, want %s", got, want)
	}
}

// settle waits until just so many workers run, none of them the former one, and returns the first.
func (k kept) settle(count, former int) (pid int) {
	k.t.Helper()
	testenv.Eventually(k.t, fmt.Sprint(count, " workers"), func() bool {
		pids := k.Workers()
		pid = append(pids, 0)[0]
		return len(pids) == count && !slices.Contains(pids, former)
	})
	return pid
}

func TestKeptWorkerIsSharedAndFresh(t *testing.T) {
	k := keep(t, "nvmlDeviceGetTemperature * = {n}")
	var all sync.WaitGroup
	var mu sync.Mutex
	seen := map[string]bool{}
	for range 50 {
		c := command(t, k.env(), "SELECT temperature_celsius FROM gpu_metrics WHERE gpu_index = 0")
		all.Go(func() {
			result := try(c)
			mu.Lock()
			defer mu.Unlock()
			seen[result.stdout] = true
			if result.code != 0 {
				t.Errorf("%+v", result)
			}
		})
	}
	all.Wait()
	starts := slices.DeleteFunc(k.Calls(), func(call string) bool { return call != "nvmlInit_v2" })
	if len(seen) != 50 || len(starts) != 1 || len(k.Workers()) != 1 {
		t.Errorf("%d distinct readings, %d starts of NVML, workers %v", len(seen), len(starts), k.Workers())
	}
	gpusql(t, k.env(), "worker", "--stop")
	k.settle(0, 0)
	k.count("8", "GPUSQL_KEEP_ALIVE=200ms")
	k.settle(0, 0)
	if left, _ := filepath.Glob(k.folder + "/gpusql/*"); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestKeptWorkersAreApart(t *testing.T) {
	k := keep(t)
	k.count("8")
	k.count("1", "CUDA_VISIBLE_DEVICES=3")
	k.count("0", "CUDA_VISIBLE_DEVICES=")
	k.count("8", "LD_LIBRARY_PATH="+k.Libraries()+":/opt")
	k.count("8", "UNRELATED=1")
	k.settle(4, 0)
	c := command(t, k.env(), "SELECT count(*) FROM devices")
	c.SysProcAttr = (&syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWIPC})
	if c.Run() == nil { // it takes privileges
		k.settle(5, 0)
	}
}

func TestKeptWorkerIsReplaced(t *testing.T) {
	k := keep(t)
	k.count("8")
	pid := k.settle(1, 0)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		testenv.Halt(t, pid, signal)
		k.count("8")
		pid = k.settle(1, pid)
	}

	rebuilt := command(t, k.env(), "SELECT count(*) FROM devices")
	rebuilt.Path = filepath.Join(k.folder, "rebuilt")
	testenv.Run(t, "cp", testenv.Program(t, "gpusql"), rebuilt.Path)
	testenv.Output(t, rebuilt)
	k.settle(1, pid)

	for _, answer := range []string{"!999", "hang", "crash"} {
		k.Become("node", "cuDeviceGetCount = "+answer)
		if result := try(command(t, k.env("GPUSQL_DRIVER_TIMEOUT=500ms"), "SELECT * FROM devices")); result.code != 3 {
			t.Errorf("%s: %+v", answer, result)
		}
		k.settle(0, 0)
		k.Become("node")
		k.count("8")
	}
}

func TestKeptWorkerServesOnlyItsOwnLog(t *testing.T) {
	k := keep(t)
	log := testenv.Write(t, filepath.Join(t.TempDir(), "log"), "NVRM: Xid (PCI:0000:2a:00): 13, x")
	const count = "SELECT count(*) FROM gpu_events"
	if got := gpusql(t, k.env(), count) + gpusql(t, k.env(), count, "--kernel-log", log); got != "01" {
		t.Error(got)
	}
}

func TestKeptWorkerServesTheExtension(t *testing.T) {
	k := keep(t)
	for range 2 {
		c := exec.Command(testenv.Need(t, "sqlite3"), ":memory:", ".load "+testenv.Extension(t), "SELECT count(*) FROM gpus")
		c.Env = k.env()
		if testenv.Output(t, c) != "8\n" {
			t.Fail()
		}
	}
	k.settle(1, 0)
	if strings.Count(strings.Join(k.Calls(), " "), "nvmlInit") != 1 {
		t.Error("NVML was started again")
	}
}

func TestKeptWorkerIsClosedToOthers(t *testing.T) {
	k := keep(t)
	k.count("8")
	sockets, _ := filepath.Glob(k.folder + "/gpusql/*")
	for path, want := range map[string]os.FileMode{sockets[0]: 0o600, k.folder + "/gpusql": 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	testenv.Must(t, os.Chmod(k.folder+"/gpusql", 0o755))
	defer os.Chmod(k.folder+"/gpusql", 0o700) //nolint:errcheck // for the clean-up
	if result := try(command(t, k.env(), "SELECT * FROM devices")); !strings.Contains(result.stderr, "mode 0700") {
		t.Errorf("an open folder was used: %+v", result)
	}
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root, to act as another user,")
	}
	// Even with the permissions out of the way, the worker hangs up on another user.
	testenv.Must(t, os.Chmod(k.folder, 0o755))
	defer os.Chmod(k.folder, 0o700) //nolint:errcheck // for the clean-up
	testenv.Must(t, os.Chmod(sockets[0], 0o666))
	stranger := exec.Command(testenv.Interpreter(t), "-c",
		"import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(9))", sockets[0])
	stranger.SysProcAttr, stranger.Dir = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}, "/"
	if got := testenv.Output(t, stranger); got != "b''\n" {
		t.Errorf("another user was told %s", got)
	}
	conn, err := net.Dial("unix", sockets[0])
	testenv.Must(t, err)
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Errorf("its own user: %v", err)
	}
}
