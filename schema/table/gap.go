package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Gap is a part of a table that could not be read. Snapshot files store it as JSON.
type Gap struct {
	Table string `json:"-"`
	// Column is empty if it is rows that are missing.
	Column string `json:"column,omitempty"`
	// Index is the GPU's gpu_index, or with Device the CUDA device's ordinal, or NoGPU.
	Index  int64  `json:"index"`
	Device bool   `json:"device,omitempty"`
	UUID   string `json:"gpu_uuid,omitempty"`
	Reason string `json:"reason"`
}

// NoGPU is the Index of a gap that any row may lie in.
const NoGPU = -1

// LacksRows reports whether it is rows that are missing, and not a value.
func (g Gap) LacksRows() bool { return g.Column == "" }

// IncompleteError is how a [Reading] says that its answer has gaps. It is the one error that
// comes together with the rows or the value. It wraps a [DriverError].
type IncompleteError struct{ Gaps []Gap }

// Error names the gaps, and both ways to get the other rows.
func (e *IncompleteError) Error() string {
	return strings.Join(Describe(e.Gaps), "; ") + ". For the other rows, ask only about sound GPUs " +
		"(WHERE gpu_index IN ...), or allow gaps (SELECT gpusql_allow_gaps(1), or GPUSQL_ALLOW_GAPS=1)"
}

// Unwrap returns a [DriverError].
func (e *IncompleteError) Unwrap() error { return &DriverError{errors.New(e.Error())} }

// Incomplete returns an [IncompleteError], or nil if there are no gaps.
func Incomplete(gaps ...Gap) error {
	if len(gaps) == 0 {
		return nil
	}
	return &IncompleteError{gaps}
}

// SplitGaps takes a reading's error apart: into the gaps of an answer that stands, or a failure.
func SplitGaps(err error) ([]Gap, error) {
	if e, ok := err.(*IncompleteError); ok { //nolint:errorlint // whoever wraps it has made a failure of it
		return slices.Clone(e.Gaps), nil
	}
	return nil, err
}

// Describe returns a sentence for each GPU and table that has gaps.
func Describe(gaps []Gap) []string {
	type place struct {
		table string
		index int64
	}
	var places []place
	first, columns := map[place]Gap{}, map[place]map[string]bool{}
	for _, g := range gaps {
		p := place{g.Table, g.Index}
		if columns[p] == nil {
			places = append(places, p)
			columns[p] = map[string]bool{}
		}
		if len(columns[p]) == 0 || g.Column == "" {
			first[p] = g
		}
		columns[p][g.Column] = true
	}
	sentences := make([]string, len(places))
	for i, p := range places {
		sentences[i] = first[p].describe(len(columns[p]))
	}
	return sentences
}

func (g Gap) describe(columns int) string {
	if g.Index == NoGPU {
		return g.Table + " could not be read in full: " + g.Reason
	}
	owner, what := "GPU", g.Table
	if g.Device {
		owner = "CUDA device"
	}
	if g.Column != "" && columns > 1 {
		what = fmt.Sprintf("%d columns of %s", columns, g.Table)
	} else if g.Column != "" {
		name, _, _ := strings.Cut(g.Table, " ") // a host may follow
		what = name + "." + g.Column + g.Table[len(name):]
	}
	return fmt.Sprintf("%s could not be read for %s %d: %s", what, owner, g.Index, g.Reason)
}
