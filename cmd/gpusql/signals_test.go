package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/gpusql/gpusql/internal/testenv"
)

// A sending is a signal on its way to a job, and what the job does about it.
type sending struct {
	signal  syscall.Signal
	to      string // process, group, terminal, both (as timeout does), or nobody
	job     string // count, leave or stop
	ignored bool   // by the job's caller
}

func sendings() (all []sending) {
	for _, to := range []string{"process", "group", "both"} {
		for _, signal := range []syscall.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1} {
			all = append(all, sending{signal, to, "count", false}, sending{signal, to, "leave", false},
				sending{signal, to, "leave", true})
		}
	}
	for _, signal := range []syscall.Signal{unix.SIGINT, unix.SIGQUIT} {
		all = append(all, sending{signal, "terminal", "count", false}, sending{signal, "terminal", "leave", false},
			sending{signal, "terminal", "leave", true})
	}
	for _, to := range []string{"process", "group"} {
		all = append(all, sending{unix.SIGTSTP, to, "count", false}, sending{unix.SIGTSTP, to, "leave", false},
			sending{unix.SIGTSTP, to, "leave", true}, sending{unix.SIGKILL, to, "leave", false},
			sending{unix.SIGPIPE, to, "count", true}, sending{unix.SIGSEGV, to, "leave", false})
	}
	return append(all, sending{unix.SIGSTOP, "group", "leave", false},
		sending{unix.SIGSTOP, "nobody", "stop", false}, sending{unix.SIGTSTP, "nobody", "stop", false})
}

// outcome runs the job behind some words, and returns all that its caller sees.
func (s sending) outcome(job string, before ...string) (string, error) {
	script := `ulimit -c 0; exec "$@"`
	if s.ignored {
		script = fmt.Sprintf("trap '' %d; %s", s.signal, script)
	}
	c := exec.Command("sh", slices.Concat([]string{"-c", script, "sh"}, before, []string{job, strconv.Itoa(int(s.signal)), s.job})...)
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var keys *os.File
	if s.to == "terminal" {
		var terminal *os.File
		var err error
		if keys, terminal, err = pty.Open(); err != nil {
			return "", err
		}
		defer keys.Close()
		defer terminal.Close()
		c.Stdin, c.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	out, err := c.StdoutPipe()
	if err = cmp.Or(err, c.Start()); err != nil {
		return "", err
	}
	defer out.Close()
	defer c.Process.Release() //nolint:errcheck // it is waited for below
	pid, lines := c.Process.Pid, bufio.NewReader(out)
	defer time.AfterFunc(time.Minute, func() { _ = unix.Kill(-pid, unix.SIGKILL) }).Stop()
	seen, _ := lines.ReadString('\n')
	for _, target := range map[string][]int{"process": {pid}, "group": {-pid}, "both": {pid, -pid}}[s.to] {
		_ = unix.Kill(target, s.signal)
	}
	if keys != nil {
		_, _ = keys.WriteString(map[syscall.Signal]string{unix.SIGINT: "\x03", unix.SIGQUIT: "\x1c"}[s.signal])
	}
	if s.job == "count" {
		_, _ = lines.ReadString('\n')
	}
	if s.job == "count" || s.ignored {
		_ = unix.Kill(pid, unix.SIGWINCH)
	}
	var status unix.WaitStatus
	for stopped := true; stopped; stopped = status.Stopped() {
		if _, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil); err != nil {
			return "", err
		}
		seen += fmt.Sprintf("exit %d, signal %d, stop %d\n", status.ExitStatus(), status.Signal(), status.StopSignal())
		if status.Stopped() {
			_, _ = unix.Kill(-pid, unix.SIGCONT), unix.Kill(pid, unix.SIGWINCH)
		}
	}
	rest, err := io.ReadAll(lines)
	return seen + string(rest), err
}

func holdSignalsAgainstNoExec(t *testing.T, rounds int) {
	// Under nohup the jobs would ignore SIGHUP too, unless this process has a handler for it.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, unix.SIGHUP)
	defer signal.Stop(hangUps)
	job := filepath.Join(t.TempDir(), "job")
	testenv.CC(t, "-o", job, testenv.Path("testdata/signals.c"))
	wrapper := []string{testenv.Program(t, "gpusql"), "exec", "--from", "demo:h100", "--"}
	var all errgroup.Group
	all.SetLimit(6)
	for _, s := range sendings() {
		// Without exec the two signals of timeout mostly merge, but not always.
		plain := s
		plain.to = strings.Replace(s.to, "both", "group", 1)
		want, err := plain.outcome(job)
		testenv.Must(t, err)
		for range rounds {
			all.Go(func() error {
				got, err := s.outcome(job, wrapper...)
				if got != want {
					t.Errorf("%+v gives under exec\n%s\nand without it\n%s", s, got, want)
				}
				return err
			})
		}
	}
	testenv.Must(t, all.Wait())
}

func TestAJobSeesTheSameSignalsAsWithoutExec(t *testing.T) {
	t.Parallel()
	rounds := 1
	if os.Getenv("SOAK") != "" {
		rounds = 100
	}
	holdSignalsAgainstNoExec(t, rounds)
}

func TestAMonitorThatIsHeldUpAddsNothingToTheRun(t *testing.T) {
	t.Parallel()
	const job = `keeper=$(cut -d ' ' -f 4 /proc/$PPID/stat); sleep 0.5
		for child in $(cat /proc/$keeper/task/*/children); do [ $child = $PPID ] || monitor=$child; done
		kill -STOP $monitor; (sleep 3; kill -CONT $monitor) >/dev/null 2>&1 &`
	got := try(command(t, nil, "exec", "--demo", "--summary", "-", "sh", "-c", job))
	var gpus []struct{ Seconds float64 }
	testenv.Must(t, json.Unmarshal([]byte(got.stdout), &gpus))
	if got.code != 0 || len(gpus) == 0 || gpus[0].Seconds < 0.5 || gpus[0].Seconds >= 3.5 {
		t.Errorf("%+v", got)
	}
}

func TestAJobOutlivesItsMonitor(t *testing.T) {
	t.Parallel()
	// The monitor is the other child of the holder's parent.
	const job = `keeper=$(cut -d ' ' -f 4 /proc/$PPID/stat)
		for child in $(cat /proc/$keeper/task/*/children); do [ $child = $PPID ] || kill -$0 $child; done
		sleep 0.2; echo survived; exit 7`
	for _, signal := range []string{"KILL", "ABRT"} {
		if got := try(command(t, nil, "exec", "--demo", "sh", "-c", job, signal)); got.code != 7 ||
			got.stdout != "survived\n" || strings.Contains(got.stderr, "ran for") {
			t.Errorf("%s: %+v", signal, got)
		}
	}
}
