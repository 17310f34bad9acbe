// Package selftest runs gpusql test: it finds the GPUs that are free, has a child process work on each, watches them
// meanwhile, and judges what comes back. docs/test.md describes the tests and their floors.
package selftest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gpusql/gpusql/cmd/internal/selftest/workload"
	"github.com/gpusql/gpusql/internal/units"
	"github.com/gpusql/gpusql/schema/table"
)

// Test is a test of this machine.
type Test struct {
	Source table.Source
	// Load is how long the tensor cores work.
	Load time.Duration
	// Deadline is what each step may take.
	Deadline time.Duration
	Progress func(format string, args ...any)

	gpus []*gpu
	// GPUs may share a link to the host, so they take turns at it.
	hostLink sync.Mutex
	sampling sync.Mutex
}

const (
	// UsualLoad lets the power limit take hold, and keeps the whole run within five seconds.
	UsualLoad = 1500 * time.Millisecond
	// warmUp is the start of a load, in which the clock is still settling.
	warmUp = 500 * time.Millisecond
	// A load of leastSoak or more is reported in soakPeriods parts.
	leastSoak, soakPeriods = 10 * time.Second, 10
)

// Run returns the rows of gpu_tests. Once ctx is done, the tests that are left are skipped.
func (t *Test) Run(ctx context.Context) ([]table.Row, error) {
	var readings table.Series
	defer readings.End()
	t.Source = readings.Of(t.Source)
	before, ofMachine, err := t.survey(ctx)
	if err != nil {
		return nil, err
	}
	free := slices.DeleteFunc(slices.Clone(t.gpus), func(g *gpu) bool { return !g.claim() })
	defer func() {
		for _, g := range free {
			g.held.Release()
		}
	}()

	stopWatching := t.watch(ctx, free)
	var all sync.WaitGroup
	for _, g := range free {
		all.Go(func() { t.testAlone(ctx, g) })
	}
	all.Wait()
	t.testPairs(ctx, slices.DeleteFunc(slices.Clone(free), func(g *gpu) bool { return !g.fitForPairs() }))
	stopWatching()

	t.countFaults(ctx, free, before)
	for _, g := range free {
		g.voidIfShared()
	}
	judge(free)
	var rows []table.Row
	for _, g := range t.gpus {
		for _, r := range g.results {
			rows = append(rows, r.row(g.record))
		}
	}
	for _, r := range ofMachine {
		rows = append(rows, r.row(nil))
	}
	return rows, nil
}

// trial is the tests of one GPU on its own.
type trial struct {
	*Test
	*gpu
	child *child
	// ended says why no further step is run.
	ended string
}

func (t *Test) testAlone(ctx context.Context, g *gpu) {
	c := startChild(ctx, t.Deadline, g)
	defer c.stop()
	defer g.tell("")
	g.tell("starting")
	started := c.ask(workload.Order{Step: workload.Start, GPU: g.uuid(), CPUs: g.record["cpu_list"].String()})
	if started.verdict != Passed {
		g.note(&result{test: everyTest, verdict: started.verdict, reason: started.reason})
		return
	}
	g.facts, g.started = started.Facts, true
	trial := trial{Test: t, gpu: g, child: c}
	t.hostLink.Lock()
	trial.measure(workload.CopyFromHost, g.hostRate(), hostRounds)
	trial.measure(workload.CopyToHost, g.hostRate(), hostRounds)
	t.hostLink.Unlock()
	trial.soak(ctx)
	t.sample(ctx, []*gpu{g})
}

// soak runs the other tests after each period of the load, when the GPU is hot.
func (t *trial) soak(ctx context.Context) {
	periods := 1
	if t.Load >= leastSoak {
		periods = soakPeriods
	}
	span := t.Load / time.Duration(periods)
	for period := range periods {
		end, done := time.Now().Add(span), span*time.Duration(period)
		if workload.HasTensorCores(t.facts.Capability) {
			name := workload.Burn
			if periods > 1 {
				name += fmt.Sprint("_until_", (*units.Duration)(new((done + span).Round(time.Second))))
			}
			t.burn(ctx, name, done, span)
			end = time.Now()
		}
		for again := true; again; again = t.ended == "" && time.Now().Before(end) {
			t.checkAnswers()
		}
		if t.ended != "" {
			return
		}
	}
}

func (t *trial) checkAnswers() {
	for _, format := range workload.Formats(t.facts.Capability) {
		r := t.step(format).result(format, "multiprocessors")
		r.expected = float64(t.facts.SMs)
		if r.verdict == Passed && r.value < r.expected {
			r.verdict, r.reason = Skipped, "the kernel did not reach every multiprocessor"
		}
		t.note(r)
	}
	t.measure(workload.Bandwidth, t.memoryRate(), 1)
	r := t.step(workload.Memory).result(workload.Memory, "bytes")
	if r.verdict == Passed {
		r.reason = fmt.Sprintf("%.1f%% of the free memory", 100*r.value/float64(t.facts.FreeBytes))
	}
	t.note(r)
}

// hostRounds is how often a copy to or from the host may be measured. Other work on the host can hold one round
// under the floor, while no number of them lifts a narrow link over it.
const hostRounds = 10

// measure keeps the best rate, and stops at the first that reaches the floor or is not right.
func (t *trial) measure(step string, standard *standard, rounds int) {
	r := t.step(step).result(step, "GB/s")
	for ; rounds > 1 && r.verdict == Passed && r.value < standard.peak*standard.share; rounds-- {
		if again := t.step(step).result(step, "GB/s"); again.verdict != Passed || again.value > r.value {
			r = again
		}
	}
	r.standard = standard
	t.note(r)
}

func (t *trial) step(name string) answer {
	if t.isShared() {
		t.ended = cmp.Or(t.ended, sharedReason)
		t.child.stop()
	}
	if t.ended != "" {
		return answer{verdict: Skipped, reason: t.ended}
	}
	if name != workload.Burn {
		t.tell(name)
	}
	a := t.child.ask(workload.Order{Step: name, GPU: t.uuid()})
	t.heed(a)
	if a.fatal {
		t.ended = "not run, since the test ended at " + name
	}
	return a
}

// burn loads the tensor cores for a span of the GPU's own time, and notes their rate after the warm-up.
func (t *trial) burn(ctx context.Context, name string, done, span time.Duration) {
	var a answer
	var spent, counted time.Duration
	var operations float64
	for spent < span || counted == 0 {
		if a = t.step(workload.Burn); a.verdict != Passed {
			break
		}
		if spent < min(warmUp, span/3) {
			t.takeConditions()
		} else {
			operations, counted = operations+a.Value*a.Took.Seconds(), counted+a.Took
		}
		spent += a.Took
		t.tell(fmt.Sprintf("%.0f TFLOPS after %v of %v", a.Value, (done + spent).Round(time.Second), t.Load))
	}
	r := a.result(name, "TFLOPS")
	if r.verdict == Passed {
		t.sample(ctx, []*gpu{t.gpu})
		met := t.takeConditions()
		r.value, r.standard, r.reason = operations/counted.Seconds(), t.tensorRate(), met.String()
		if t.overheats(met) {
			r.verdict, r.reason = Failed, "heat holds the clock under half of its top: check the cooling; "+r.reason
		}
	}
	t.note(r)
}
