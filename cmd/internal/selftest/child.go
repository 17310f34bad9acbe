package selftest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/gpusql/gpusql/cmd/internal/selftest/workload"
	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/awake"
)

// ChildCommand is the hidden subcommand that calls [ServeAsChild].
const ChildCommand = "test-child"

// ServeAsChild takes orders on standard input. Outcomes have a descriptor of their own, since a driver may print.
func ServeAsChild() error { return workload.Serve(os.Stdin, os.NewFile(3, "outcomes")) }

// child is a process that works on some GPUs. A hung call cannot be cancelled, and a crash takes its process.
type child struct {
	ctx      context.Context
	deadline time.Duration
	command  *exec.Cmd
	orders   *json.Encoder
	outcomes chan workload.Outcome
	exited   chan struct{}
	err      error // why it could not be started
}

func startChild(ctx context.Context, deadline time.Duration, gpus ...*gpu) *child {
	c := &child{ctx: ctx, deadline: deadline, outcomes: make(chan workload.Outcome, 1), exited: make(chan struct{})}
	var uuids []string
	for _, g := range gpus {
		uuids = append(uuids, g.uuid())
	}
	c.command = exec.CommandContext(ctx, "/proc/self/exe", ChildCommand)
	c.command.Args[0] = "gpusql"
	c.command.Env = append(os.Environ(), "CUDA_VISIBLE_DEVICES="+strings.Join(uuids, ","))
	// The terminal's signals are ours to handle, and whatever ends us ends it.
	c.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	c.err = c.start()
	return c
}

func (c *child) start() error {
	orders, err := c.command.StdinPipe()
	if err != nil {
		return err
	}
	outcomes, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	c.orders, c.command.ExtraFiles = json.NewEncoder(orders), []*os.File{theirs}
	if err := c.command.Start(); err != nil {
		return err
	}
	go func() {
		defer close(c.exited)
		defer outcomes.Close()
		for in := json.NewDecoder(outcomes); ; {
			var outcome workload.Outcome
			if in.Decode(&outcome) != nil {
				break
			}
			c.outcomes <- outcome
		}
		_ = c.command.Wait() // ProcessState tells how it ended
	}()
	return nil
}

// stop frees the GPUs. A process that is stuck in the driver cannot even be killed, and is left behind.
func (c *child) stop() {
	if c.err != nil {
		return
	}
	_ = c.command.Process.Kill() // it may have ended
	select {
	case <-c.exited:
	case <-time.After(5 * time.Second):
	}
	c.err = os.ErrProcessDone
}

// answer is the outcome of a step, and what it means for the GPU.
type answer struct {
	workload.Outcome
	verdict Verdict
	reason  string
	// fatal says that the child can do no more.
	fatal bool
}

func (a answer) result(test, unit string) *result {
	r := &result{test: test, verdict: a.verdict, reason: a.reason}
	if a.verdict == Passed || a.Wrong != "" {
		r.value, r.unit = a.Value, unit
	}
	return r
}

func (c *child) ask(order workload.Order) answer {
	a := answer{verdict: Skipped, fatal: true}
	if c.err != nil {
		a.reason = "starting the test's process: " + c.err.Error()
		return a
	}
	_ = c.orders.Encode(order) // if it has ended, exited tells
	patience, cancel := awake.WithTimeout(c.ctx, c.deadline, context.DeadlineExceeded)
	defer cancel()
	select {
	case outcome := <-c.outcomes:
		return understand(outcome, order.Step == workload.Start)
	case <-patience.Done():
	case <-c.exited:
	}
	switch {
	case c.ctx.Err() != nil:
		a.reason = "the test was interrupted"
	case patience.Err() != nil:
		c.stop()
		a.verdict, a.reason = Failed, fmt.Sprintf("the work hung: it did not end within %v (--driver-timeout)", c.deadline)
	case killed(c.command.ProcessState):
		a.reason = "the test's process was killed, perhaps for want of the host's memory"
	default:
		a.verdict, a.reason = Failed, fmt.Sprintf("the process that gave the GPU this work crashed (%v)",
			c.command.ProcessState)
	}
	return a
}

func killed(state *os.ProcessState) bool {
	signal := state.Sys().(syscall.WaitStatus).Signal()
	return signal == syscall.SIGKILL || signal == syscall.SIGTERM
}

// understand tells a GPU's fault from what only keeps us from testing it.
func understand(o workload.Outcome, starting bool) answer {
	const (
		noBinary, invalidPTX, noCompiler, newerPTX, compilerOff = 209, 218, 221, 222, 223
		tooManyPeers, uncorrectable, contained                  = 711, 214, 226
		firstOfKernels, lastOfKernels                           = 700, 719
	)
	a := answer{Outcome: o, verdict: Skipped, reason: o.Error}
	switch o.Code {
	case newerPTX:
		a.reason = "the driver is too old to compile this kernel (error 222): upgrade it"
	case cudasrc.ErrOutOfMemory:
		a.reason = "too little memory is free: " + o.Error
	case noBinary, invalidPTX, noCompiler, compilerOff, tooManyPeers, cudasrc.ErrMissingSymbol, cudasrc.ErrNotSupported:
	default:
		broken := o.Code == uncorrectable || o.Code == contained || o.Code >= firstOfKernels && o.Code <= lastOfKernels
		switch {
		case o.Error != "" && starting && !broken:
		case o.Error != "":
			a.verdict, a.fatal = Failed, true
		case o.Wrong != "":
			a.verdict, a.reason = Failed, o.Wrong
		default:
			a.verdict = Passed
		}
	}
	return a
}
