// gpu_health has a row for each problem, and none on a sound machine. An error
// means that work should be kept off the GPU; a warning, that someone should look.
//
//	SELECT gpu_index, rule, message FROM gpu_health WHERE severity = 'error';

package schema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/internal/verdict"
	"github.com/gpusql/gpusql/schema/table"
)

const (
	severityError   = "error"
	severityWarning = "warning"
)

type problem struct {
	gpu                     *nvml.GPU
	rule, severity, message string
}

func healthTable() definition {
	cs := append(gpuKeys(0, func(p problem) *nvml.GPU { return p.gpu }),
		column.Text("rule", "The kind of problem; see the health rules.",
			func(p problem) (string, error) { return p.rule, nil }),
		column.Text("severity", "error or warning.", func(p problem) (string, error) { return p.severity, nil }),
		column.Text("message", "What was found, and what to do.",
			func(p problem) (string, error) { return p.message, nil }),
	)
	scan := func(r *liveReading, request table.Request) (f findings, err error) {
		m, err := r.gpus()
		if err != nil {
			return f, err
		}
		// Some rules compare GPUs, so all are examined whatever was asked for.
		exams := verdict.Each(m.GPUs, findProblems)
		for _, e := range exams {
			e.compareWith(exams)
			f.rows = append(f.rows, cs.Rows(e.problems, e.Index, request, nil)...)
		}
		return f, nil
	}
	t := cs.Table("gpu_health", table.NeedsNVML|table.Recorded, "A row per problem found, and none on a sound machine.")
	return definition{Table: t, live: scan, exam: func(_ column.Exam, g *nvml.GPU) { examine(g) }}
}

// exam is one GPU's examination.
type exam struct {
	*nvml.GPU
	problems []problem

	// For comparison with like GPUs.
	model, vbios  string
	switchLinks   int
	linksExpected bool // it has NVLinks, and MIG has not turned them off
}

func (e *exam) report(rule, severity, format string, args ...any) {
	p := problem{e.GPU, rule, severity, fmt.Sprintf(format, args...)}
	if !slices.Contains(e.problems, p) {
		e.problems = append(e.problems, p)
	}
}

// fact returns a value, or its zero if there is none. A check that could not be
// made is itself reported, unless the GPU simply has no such thing.
func fact[T any](e *exam, read func() (T, error)) T {
	value, err := read()
	if err != nil && !errors.Is(err, nvml.ErrNotOffered) {
		e.report("unreadable", severityWarning, "a check could not be made: %s", nvml.Reason(err))
	}
	return value
}

// memoryFact is fact for the state of the memory, without which a GPU cannot be trusted with work.
func memoryFact[T any](e *exam, read func() (T, error)) T {
	if value, err := read(); nvml.Failed(err) {
		e.report("unreadable", severityError, "a check could not be made: %s", nvml.Reason(err))
		return value
	}
	return fact(e, read)
}

func findProblems(g *verdict.GPU) *exam {
	e, v := &exam{GPU: g.GPU}, g.Verdict()
	switch {
	case v.Status == verdict.OK:
		return examine(g.GPU)
	case v.Status == verdict.Forbidden:
		e.report("gpu_forbidden", severityWarning, "%v", v.Cause)
	case errors.Is(v.Cause, nvml.ErrResetRequired):
		e.report("recovery_needed", severityError, "%v", v.Cause)
	default:
		e.report("gpu_"+string(v.Status), severityError, "%v", v.Cause)
	}
	return e
}

func examine(g *nvml.GPU) *exam {
	e := &exam{GPU: g}
	e.checkMemory()
	e.checkClocks()
	e.checkLinks()
	if _, err := g.Processes(); err != nil { // a GPU that cannot say who uses it would look idle
		e.report("unreadable", severityWarning, "its processes cannot be listed: %s", nvml.Reason(err))
	}
	if action := fact(e, g.RecoveryAction); action != "" {
		e.report("recovery_needed", severityError, "the driver asks for %s", action)
	}
	e.model, e.vbios = fact(e, g.Name), fact(e, g.VBIOS)
	return e
}

func (e *exam) checkMemory() {
	if n := memoryFact(e, e.UncorrectedErrors); n > 0 {
		e.report("ecc_uncorrected", severityError, "%d uncorrected memory errors since the driver was loaded: reset the GPU", n)
	}
	if memoryFact(e, e.RemapPending) {
		e.report("row_remap_pending", severityError, "a bad memory row waits to be replaced: reset the GPU")
	}
	if memoryFact(e, e.RemapFailed) {
		e.report("row_remap_failed", severityError, "a bad memory row could not be replaced: the GPU needs service")
	}
	if memoryFact(e, e.RetiredPagesPending) {
		e.report("retired_pages_pending", severityError, "a bad memory page waits to be retired: reset the GPU")
	}
}

func (e *exam) checkClocks() {
	reasons := fact(e, e.ThrottleReasons)
	if slices.Contains(reasons, "hw_thermal_slowdown") {
		e.report("thermal_slowdown", severityError, "the hardware has cut its clocks for heat: check the cooling")
	} else if slices.Contains(reasons, "sw_thermal_slowdown") {
		e.report("thermal_slowdown", severityWarning, "the driver holds the clocks down for heat: check the cooling")
	}
	if slices.Contains(reasons, "hw_power_brake_slowdown") {
		e.report("power_brake", severityError, "the system has put on the power brake: check the power supplies")
	} else if slices.Contains(reasons, "hw_slowdown") && !slices.Contains(reasons, "hw_thermal_slowdown") {
		e.report("hardware_slowdown", severityWarning, "the hardware has cut its clocks without saying why: check the power and the cooling")
	}
}

func (e *exam) checkLinks() {
	if width, most := fact(e, e.PCIeWidth), fact(e, e.MaxPCIeWidth); width > 0 && width < most {
		e.report("pcie_width", severityWarning, "the PCIe link runs at x%d of x%d: reseat the card or its riser", width, most)
	}
	links := fact(e, e.Links)
	e.linksExpected = links != nil && !fact(e, e.MIGMode)
	for _, link := range links {
		if !link.Active {
			continue
		}
		if fact(e, link.RemoteType) == "switch" {
			e.switchLinks++
		}
		replay, recovery, crc := fact(e, link.ReplayErrors), fact(e, link.RecoveryErrors), fact(e, link.CRCErrors)
		severity := severityWarning // the link mends these itself
		if recovery > 0 {
			severity = severityError
		}
		if replay > 0 || recovery > 0 || crc > 0 {
			e.report("nvlink_errors", severity, "NVLink %d has %d replay, %d recovery and %d CRC errors", link.Index, replay, recovery, crc)
		}
	}
	if fabric := fact(e, e.Fabric); fabric.Unfinished {
		e.report("fabric_registration", severityError, "registration with the NVSwitch fabric has not finished: check nvidia-fabricmanager")
	} else if fabric.Status != 0 {
		e.report("fabric_registration", severityError, "registration with the NVSwitch fabric failed with error %d: check nvidia-fabricmanager", fabric.Status)
	}
}

// compareWith holds a GPU against the others of its model.
func (e *exam) compareWith(all []*exam) {
	votes, mostLinks := map[string]int{}, 0
	for _, other := range all {
		if e.model == "" || other.model != e.model {
			continue
		}
		mostLinks = max(mostLinks, other.switchLinks)
		if other.vbios != "" {
			votes[other.vbios]++
		}
	}
	for _, other := range all {
		if e.vbios != "" && other.vbios != e.vbios && votes[other.vbios] >= votes[e.vbios] && other.model == e.model && e.model != "" {
			e.report("vbios_mismatch", severityWarning, "VBIOS %s, but GPU %d of the same model has %s", e.vbios, other.Index, other.vbios)
			break
		}
	}
	if e.linksExpected && e.switchLinks < mostLinks {
		e.report("nvlink_down", severityWarning, "%d NVLinks reach the switches, but a like GPU has %d", e.switchLinks, mostLinks)
	}
}
