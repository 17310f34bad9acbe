package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/cmd/internal/selftest/workload"
	"github.com/gpusql/gpusql/internal/claim"
	"github.com/gpusql/gpusql/schema/table"
)

// gpu is one that this process may use.
type gpu struct {
	// record is its row of gpus, and the others are its rows of gpu_specs, gpu_pci_links and gpu_topology.
	record            table.Record
	specs, hops, ways []table.Record

	held    claim.Claim
	started bool
	facts   workload.Facts
	results []*result

	mu sync.Mutex // for the rest, which the watch shares
	seen
}

func (g *gpu) uuid() string { return g.record["gpu_uuid"].String() }

// reader is a reading that keeps its first failure.
type reader struct {
	machine.Reading
	ctx  context.Context
	gaps []table.Gap
	err  error
}

func (t *Test) read(ctx context.Context) *reader {
	return &reader{Reading: machine.NewReading(t.Source), ctx: ctx}
}

func (l *reader) read(name, columns string) []table.Record {
	records, err := l.Rows(l.ctx, name, strings.Fields(columns)...)
	gaps, err := table.SplitGaps(err)
	l.gaps, l.err = append(l.gaps, gaps...), cmp.Or(l.err, err)
	return records
}

// readIfPossible is for the host's own files, which a container or a user may be denied.
func (l *reader) readIfPossible(name, columns string) (records []table.Record, possible bool) {
	other := reader{Reading: l.Reading, ctx: l.ctx}
	records = other.read(name, columns)
	return records, other.err == nil
}

func where(records []table.Record, column string, value table.Value) []table.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r table.Record) bool { return r[column] != value })
}

// survey finds the GPUs, and gives its one result to each that cannot be tested.
func (t *Test) survey(ctx context.Context) (before faults, ofMachine []*result, err error) {
	l := t.read(ctx)
	defer l.End()
	all := l.read("gpus", "gpu_index gpu_uuid name status error mig_mode cpu_list power_limit_watts "+
		"default_power_limit_watts max_sm_clock_mhz max_pcie_generation max_pcie_width")
	if l.err != nil {
		return before, nil, l.err
	}
	choices := l.read("gpu_choices", "gpu_index reason suitable")
	problems := where(l.read("gpu_health", "gpu_index severity message"), "severity", table.TextValue("error"))
	specs, ways := l.read("gpu_specs", "name bf16_tflops"),
		l.read("gpu_topology", "gpu_index peer_gpu_index link nvlink_count")
	hops, _ := l.readIfPossible("gpu_pci_links", "gpu_index max_generation max_width")
	if l.err != nil {
		return before, nil, l.err
	}
	general, visible := where(problems, "gpu_index", table.Value{}), where(choices, "suitable", table.IntValue(1))
	named, narrowed := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	for _, record := range all {
		index := record["gpu_index"]
		own := where(visible, "gpu_index", index)
		// Without any row in gpu_choices, it is under MIG and has no slices, so no list of devices can name it.
		hidden := len(where(choices, "gpu_index", index)) > 0 || narrowed && record["mig_mode"].Int() == 1
		if len(own) == 0 && (hidden || record["status"].String() == "forbidden") {
			continue
		}
		g := &gpu{
			record: record, specs: where(specs, "name", record["name"]), hops: where(hops, "gpu_index", index),
			ways: where(ways, "gpu_index", index),
		}
		if r := obstacle(record, own, where(problems, "gpu_index", index)); r != nil {
			g.note(r)
		}
		t.gpus = append(t.gpus, g)
	}
	for _, problem := range general {
		ofMachine = append(ofMachine, &result{test: everyTest, verdict: Failed, reason: problem["message"].String()})
	}
	switch count := len(strings.FieldsFunc(named, func(r rune) bool { return r == ',' })); {
	case count > len(visible):
		ofMachine = append(ofMachine, &result{test: everyTest, verdict: Skipped,
			reason: fmt.Sprintf("CUDA_VISIBLE_DEVICES is %q, but CUDA shows %d of those", named, len(visible))})
	case len(t.gpus) == 0:
		ofMachine = append(ofMachine, &result{test: everyTest, verdict: Skipped,
			reason: "this process may use no GPU; see CUDA_VISIBLE_DEVICES and gpusql check"})
	}
	return readFaults(l), ofMachine, nil
}

const claimedReason = "a job of gpusql exec, or another test, has claimed the GPU"

// obstacle returns the result of a GPU that is not to be touched, or nil.
func obstacle(gpu table.Record, choices, problems []table.Record) *result {
	r := &result{test: everyTest, verdict: Skipped}
	switch {
	case len(problems) > 0:
		r.verdict, r.reason = Failed, problems[0]["message"].String()
	case gpu["mig_mode"].Int() == 1 || len(choices) == 0:
		r.reason = "MIG has split the GPU, and the test needs a whole one"
	case choices[0]["reason"].Type() == table.Null:
		return nil
	default:
		word := choices[0]["reason"].String()
		r.reason = cmp.Or(map[string]string{
			"busy":       "the GPU is in use, or cannot list its processes; see gpusql who",
			"claimed":    claimedReason,
			"prohibited": "the GPU's compute mode prohibits all work",
			"unsound":    "the machine has a fault that puts the GPU out of use; see gpusql check",
		}[word], "the driver does not tell whether the GPU is in use ("+word+")")
	}
	return r
}

// claim reports whether the GPU is free and now ours.
func (g *gpu) claim() bool {
	if g.results != nil {
		return false
	}
	var err error
	if g.held, err = claim.Take(g.uuid()); errors.Is(err, claim.ErrTaken) {
		g.note(&result{test: everyTest, verdict: Skipped, reason: claimedReason})
	} else if err != nil {
		g.note(&result{test: everyTest, verdict: Skipped, reason: "claiming the GPU: " + err.Error()})
	}
	return err == nil
}
