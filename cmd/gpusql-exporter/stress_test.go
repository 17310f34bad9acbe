package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestScrapesOfAHungDriverShareOneCollection(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t, "h100")
	address, _ := serve(t, m.Env(), "--driver-timeout", "2s")
	get(t, http.DefaultClient, "http://"+address+"/metrics")
	m.Become("h100", "nvmlDeviceGetCount_v2 = hang")
	m.Calls()
	var scrapes sync.WaitGroup
	for range 20 {
		scrapes.Go(func() {
			if _, body := get(t, http.DefaultClient, "http://"+address+"/metrics"); !strings.Contains(body,
				"\ngpusql_driver_up 0") {
				t.Error(body)
			}
		})
	}
	if status, body := get(t, http.DefaultClient, "http://"+address+"/health"); status != http.StatusOK || body != "ok\n" {
		t.Error(status, body)
	}
	scrapes.Wait()
	if calls := slices.DeleteFunc(m.Calls(),
		func(call string) bool { return call != "nvmlDeviceGetCount_v2" }); len(calls) > 2 {
		t.Errorf("twenty scrapes asked the driver %d times", len(calls))
	}
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	const much = "-- metric: m\nWITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000) " +
		"SELECT i || hex(zeroblob(2000)) AS label, 1 AS value FROM n"
	address, _ := serve(t, nil, "--demo", "--driver-timeout", "2s", "--queries",
		testenv.Write(t, t.TempDir()+"/q.sql", much))
	conn, err := net.Dial("tcp", address)
	testenv.Must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n")
	time.Sleep(3*time.Second + sendTimeout + time.Second)
	testenv.Must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	if n, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) || n > 16e6 {
		t.Errorf("it was still served: %d bytes, %v", n, err)
	}
}

func TestALostGPUKeepsItsLabels(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t, "node")
	address, _ := serve(t, m.Env(), "--dcgm")
	lines := func(start string) (found []string) {
		_, body := get(t, http.DefaultClient, "http://"+address+"/metrics")
		for line := range strings.Lines(body) {
			if strings.HasPrefix(line, start) {
				found = append(found, line)
			}
		}
		return found
	}
	info, up := lines("gpusql_gpu_info"), lines("gpusql_gpu_up")
	m.Become("node", "nvmlDeviceGetHandleByIndex_v2 3 = !15")
	up[3] = strings.Replace(up[3], "} 1", "} 0", 1)
	if !slices.Equal(lines("gpusql_gpu_up"), up) || !slices.Equal(lines("gpusql_gpu_info"), info) {
		t.Errorf("got %s and %s", lines("gpusql_gpu_up"), lines("gpusql_gpu_info"))
	}
	for _, metric := range []string{"DCGM_FI_DEV_GPU_TEMP", "DCGM_FI_PROF_DRAM_ACTIVE", "gpusql_gpu_tensor_peak_ratio"} {
		if got := lines(metric); len(got) != 7 {
			t.Errorf("the other GPUs have %q", got)
		}
	}
}

func TestTheCommandAndTheExporterKeepWorkersOfTheirOwn(t *testing.T) {
	t.Parallel()
	runtime, err := os.MkdirTemp("", "run") // a socket's path is short
	testenv.Must(t, err)
	defer os.RemoveAll(runtime)
	m := testenv.NewMachine(t, "h100")
	run := func(program string, args ...string) {
		c := exec.Command(testenv.Program(t, program), args...)
		c.Env = m.Env("XDG_RUNTIME_DIR="+runtime, "GPUSQL_KEEP_ALIVE=1m")
		testenv.Output(t, c)
	}
	defer run("gpusql", "worker", "--stop")
	for range 2 {
		run("gpusql", "SELECT name FROM gpus")
		run("gpusql-exporter", "--textfile", runtime+"/metrics")
	}
	if starts := slices.DeleteFunc(m.Calls(), func(call string) bool { return call != "nvmlInit_v2" }); len(starts) != 2 {
		t.Errorf("the driver was started %d times", len(starts))
	}
}
