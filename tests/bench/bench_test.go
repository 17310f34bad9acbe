// Package bench measures whole programs against their peers; `make bench` runs
// it. Each benchmark does its own repeating, so -benchtime=1x is enough.
package bench

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// job is a command line, with variables to add.
type job struct{ args, env []string }

func program(args ...string) job { return job{args: args} }

func gpusql(b *testing.B, args ...string) job {
	return job{args: append([]string{testenv.Program(b, "gpusql")}, args...)}
}

func (j job) with(env ...string) job { return job{j.args, slices.Concat(j.env, env)} }

func (j job) command() *exec.Cmd {
	command := exec.Command(j.args[0], j.args[1:]...)
	command.Env = append(command.Environ(), j.env...)
	return command
}

func (j job) time(b *testing.B) time.Duration {
	b.Helper()
	command := j.command()
	began := time.Now()
	if err := command.Run(); err != nil {
		b.Fatalf("%s: %v", command, err)
	}
	return time.Since(began)
}

// peak runs the job and also returns the most memory that it held, in MB.
func (j job) peak(b *testing.B) (took time.Duration, megabytes float64) {
	b.Helper()
	command := j.command()
	began := time.Now()
	testenv.Must(b, command.Start())
	done := make(chan error)
	go func() { done <- command.Wait() }()
	for {
		select {
		case err := <-done:
			testenv.Must(b, err)
			return time.Since(began), megabytes
		case <-time.After(20 * time.Millisecond):
			megabytes = max(megabytes, peakMB(command.Process.Pid))
		}
	}
}

func peakMB(pid int) float64 { return float64(testenv.StatusKiB(pid, "VmHWM")) * 1024 / 1e6 }

func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(0, "ns/op") // which hides it
	b.ReportMetric(value, unit)
}

// race runs two jobs in turn, and reports their medians and the ratio.
func race(b *testing.B, ours, peer job, runs int, gap time.Duration, target float64) {
	var times [2][]time.Duration
	for run := -2; run < runs; run++ { // two to warm up
		for i, j := range []job{ours, peer} {
			time.Sleep(gap)
			if took := j.time(b); run >= 0 {
				times[i] = append(times[i], took)
			}
		}
	}
	median := func(ds []time.Duration) float64 { return slices.Sorted(slices.Values(ds))[len(ds)/2].Seconds() * 1000 }
	report(b, median(times[0]), "ms")
	report(b, median(times[1]), "peer-ms")
	report(b, median(times[0])/median(times[1]), "ratio")
	if target > 0 {
		report(b, target, "target")
	}
}

// overviewMemory reports the peaks of the command and of its worker, added up.
func overviewMemory(b *testing.B, env ...string) {
	mark := "BENCH_MARK=" + b.TempDir()
	command := gpusql(b, "run", "overview", "--watch", "1h").with(append(env, mark)...).command()
	out, err := command.StdoutPipe()
	testenv.Must(b, err)
	testenv.Must(b, command.Start())
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()
	_, err = io.ReadFull(out, make([]byte, 1))
	testenv.Must(b, err)
	report(b, peakMB(command.Process.Pid)+peakMB(testenv.Workers(mark)[0]), "MB")
	report(b, 50, "target")
}

func extensionLatency(b *testing.B, env ...string) {
	command := testenv.Python(b, "latency.py", testenv.Extension(b))
	command.Env = append(command.Environ(), env...)
	seconds, err := strconv.ParseFloat(strings.TrimSpace(testenv.Output(b, command)), 64)
	testenv.Must(b, err)
	report(b, seconds*1e6, "µs")
}

// scrapeTime reports the median and the longest of scrapes that are a quarter of a second apart.
func scrapeTime(b *testing.B, flags ...string) {
	command := exec.Command(testenv.Program(b, "gpusql-exporter"), append(flags, "--web.listen-address", "127.0.0.1:0")...)
	log, err := command.StderrPipe()
	testenv.Must(b, err)
	testenv.Must(b, command.Start())
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()
	var address string
	for lines := bufio.NewScanner(log); address == "" && lines.Scan(); {
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	var times []time.Duration
	for range 11 {
		time.Sleep(250 * time.Millisecond)
		began := time.Now()
		response, err := http.Get("http://" + address + "/metrics")
		testenv.Must(b, err)
		_, err = io.Copy(io.Discard, response.Body)
		testenv.Must(b, errors.Join(err, response.Body.Close()))
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	report(b, times[len(times)/2].Seconds()*1000, "ms")
	report(b, times[len(times)-1].Seconds()*1000, "longest-ms")
	report(b, 25, "target")
}
