package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/job"
	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/cmd/internal/trace"
	"github.com/gpusql/gpusql/cmd/internal/usage"
	"github.com/gpusql/gpusql/cmd/internal/worker"
	"github.com/gpusql/gpusql/internal/claim"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/units"
)

// execution is the exec subcommand.
type execution struct {
	gpuRequest
	summary, record, label string
	machine                *machine.Choice
	trace                  bool
	traceAfter, traceFor   units.Duration
	// began is set in the monitor, to when the job started in nanoseconds since 1970.
	began int64
	// untraced is set in the monitor, to why the trace that was asked for could not be started.
	untraced string
}

func newExec() *cobra.Command {
	var e execution
	c := &cobra.Command{
		Use:   "exec [flags] -- COMMAND ...",
		Short: "Run a command, and tell what it did on the GPUs",
		Long: `exec is to GPUs what time is to CPUs. It runs the command, and then prints on
standard error the energy, memory and use of each GPU that it used, and what limited
it. With --gpus it first chooses free GPUs and claims them. With --trace it also
names the kernels that took the most time.

It ends as the command does; with 4 if too few GPUs are free, 5 if --wait
runs out, and 127 if there is no such command.`,
		Example: `  gpusql exec -- python train.py
  gpusql exec --record runs.db --label baseline -- python train.py && gpusql report runs.db
  gpusql exec --trace-after 1m --trace-for 5s --record run.db -- python train.py && gpusql --db run.db run kernels
  gpusql exec --gpus 2 --wait 1h --summary run.json -- torchrun --nproc-per-node 2 train.py`,
		Args: cli.Arguments(1, -1),
	}
	f := c.Flags()
	f.SetInterspersed(false)
	e.addFlags(f)
	f.StringVar(&e.summary, "summary", "", "also write the figures to `FILE`, as JSON; - is standard output")
	f.StringVar(&e.record, "record", "", "keep each sample in the snapshot `FILE`")
	f.StringVar(&e.label, "label", "", "call the run `NAME` in the recording (default: the host and the time)")
	f.BoolVar(&e.trace, "trace", false, "also record each kernel, copy and memset, and name those that took the most time")
	f.Var(&e.traceAfter, "trace-after",
		"keep the trace only from this long after the command starts; it implies --trace")
	f.Var(&e.traceFor, "trace-for", "trace for only this long; it implies --trace")
	f.Int64Var(&e.began, "monitor", 0, "")
	f.StringVar(&e.untraced, "untraced", "", "")
	_, _ = f.MarkHidden("monitor"), f.MarkHidden("untraced")
	e.machine = machine.LiveFlags(f)
	e.machine.AddDemoFlags(f)
	c.RunE = func(c *cobra.Command, args []string) error {
		if e.began != 0 {
			return e.monitor(c.Context())
		}
		if err := e.resolve(f); err != nil {
			return err
		}
		switch _, stream := render.Inherited(e.record); {
		case stream, e.record != "" && (e.record == e.summary || sameFile(e.record, e.summary)):
			return exit.Usage.Errorf("--record needs a file of its own, since it is a database")
		case f.Changed("trace-for") && e.traceFor == 0:
			return exit.Usage.Errorf("--trace-for must be more than 0")
		case f.Changed("label") && e.label == "":
			return exit.Usage.Errorf("--label is empty; give a name")
		}
		if err := checkLabel(e.label); err != nil {
			return err
		}
		return e.start(c.Context(), f, args)
	}
	return c
}

// checkLabel refuses a name that a report could not tell from a repeated run's.
func checkLabel(label string) error {
	if regexp.MustCompile(` #\d+$`).MatchString(label) {
		return exit.Usage.Errorf("the label %q ends as a report numbers the runs of one name; leave out the #", label)
	}
	return nil
}

// start returns only if the command could not be started.
func (e *execution) start(ctx context.Context, flags *pflag.FlagSet, args []string) error {
	job.KeepIgnoring()
	if !slices.Equal(args, os.Args[len(os.Args)-len(args):]) {
		return exit.Usage.Errorf("put -- before the command")
	}
	monitor := []string{"exec"}
	flags.Visit(func(f *pflag.Flag) {
		if f.Name != "trace" {
			monitor = append(monitor, "--"+f.Name+"="+f.Value.String())
		}
	})
	var summary *os.File // emptied first, so that an earlier run's never passes for this one's
	if e.summary != "" {
		var err error
		if summary, err = render.Create(e.summary, 0o666); err != nil {
			cli.Warn("gpusql: no summary will be written: %v", err)
		}
	}
	source, err := e.machine.OpenPresent(ctx)
	if err = cmp.Or(err, job.Find(args[0])); err != nil {
		return err
	}
	j := job.Job{Words: len(args), Environment: os.Environ()}
	if e.count > 0 {
		var uuids []string
		uuids, j.Claims, err = e.obtain(ctx, source, e.machine.Live())
		if err != nil {
			return err
		}
		j.Set("CUDA_VISIBLE_DEVICES=" + strings.Join(uuids, ","))
	}

	// From here on, nothing that goes wrong with measuring keeps the command from running.
	var sockets []*os.File
	var variables []string
	if e.trace || flags.Changed("trace-after") || flags.Changed("trace-for") {
		var socket *os.File
		if socket, variables, err = trace.Listen(e.window()); err != nil {
			cli.Warn("gpusql: nothing will be traced: %v", err)
			monitor = append(monitor, fmt.Sprint("--untraced=", err))
		} else {
			sockets, monitor = append(sockets, socket), append(monitor, "--trace")
		}
	}
	monitor = append(monitor, fmt.Sprint("--monitor=", time.Now().UnixNano()), "job")
	if err := j.StartMonitor(monitor, summary, sockets...); err != nil {
		cli.Warn("gpusql: nothing will be measured: %v", err)
	} else {
		j.Set(variables...)
	}
	return j.Start()
}

func (e *execution) window() trace.Window {
	return trace.Window{After: time.Duration(e.traceAfter), Length: time.Duration(e.traceFor)}
}

// startTrace is for the monitor. It returns a function that waits for the trace, and gives its summary.
func (e *execution) startTrace(monitor *usage.Monitor, ran *time.Duration) (lines func() []string) {
	var keep func(map[string]snapshot.Recording)
	if monitor.Record != nil {
		keep = monitor.RecordTrace
		_ = claim.TakeTrace(monitor.StartedAt()) // without it, the trace is a gap until it has ended
	}
	const socket = 3
	collector, err := trace.Collect(os.NewFile(socket, "trace"), keep)
	if err != nil {
		trace.KeepFailure(keep, err.Error())
		return func() []string { return []string{fmt.Sprint("nothing was traced: ", err)} }
	}
	summary := sync.OnceValue(func() trace.Summary { return collector.Finish(e.window(), *ran) })
	monitor.Traced = func() []string { return summary().GPUs }
	return func() []string { return summary().Lines() }
}

// monitor measures its parent's job, and writes the summary to its standard output.
func (e *execution) monitor(ctx context.Context) error {
	monitor := usage.Monitor{Root: os.Getppid(), Began: time.Now().Add(-time.Since(time.Unix(0, e.began))), Label: e.label}
	ended, done := job.Await(), make(chan time.Time, 1)
	var outcome job.Outcome
	var ran time.Duration
	go func() {
		end := <-ended
		outcome, ran = end.Outcome, end.At.Sub(monitor.Began)
		done <- end.At
	}()
	finish, err := prepareMonitor(ctx, &monitor, e.machine, e.record, cli.Warn)
	if err != nil {
		return err
	}
	defer finish()
	traced := func() []string { return nil }
	if e.trace {
		traced = e.startTrace(&monitor, &ran)
	} else if e.untraced != "" && monitor.Record != nil {
		trace.KeepFailure(monitor.RecordTrace, e.untraced)
	}
	report := monitor.Follow(done)
	kernels := traced()
	if outcome == job.NotStarted {
		return nil
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(report.GPUs); err != nil {
		cli.Warn("gpusql: the summary was not written to %s: %v", e.summary, cmp.Or(errors.Unwrap(err), err))
	}
	for _, line := range report.Lines(outcome == job.Failed) {
		cli.Warn("gpusql: %s", line)
	}
	for _, line := range kernels {
		cli.Warn("gpusql: %s: %s", report.HostName(), line)
	}
	return nil
}

// prepareMonitor opens the machine and any recording. finish closes them.
func prepareMonitor(
	ctx context.Context, monitor *usage.Monitor, choice *machine.Choice, record string, warn func(string, ...any),
) (finish func(), err error) {
	if monitor.Source, err = choice.OpenPresent(ctx); err != nil {
		return nil, err
	}
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		monitor.Visible = &visible
	}
	recorder := machine.Recorder{Path: record, Mode: machine.Public, Warn: warn}
	if record != "" {
		if err := recorder.Open(ctx); err != nil {
			warn("gpusql: nothing will be recorded: %v", err)
		} else {
			monitor.Record = func(s *snapshot.Snapshot) { _ = recorder.Add(s) } // Close tells of a failure
		}
	}
	return func() {
		if client, ok := monitor.Source.(*worker.Client); ok {
			client.Close()
		}
		if monitor.Record == nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // a locked file holds up the job's caller only so long
		defer cancel()
		if _, err := recorder.Close(ctx); err != nil {
			warn("gpusql: %v", err)
		}
	}, nil
}
