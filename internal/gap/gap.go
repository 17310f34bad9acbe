// Package gap carries word of what a scan could not read, from the source to
// whoever must not take the missing rows for "none". It travels in the context,
// so that the table.Reading interface stays as small as it is.
package gap

import (
	"context"
	"fmt"
	"strings"

	"github.com/gpusql/gpusql/internal/scope"
	"github.com/gpusql/gpusql/schema/table"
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

// StatusReason is the Reason for the rows of a GPU that is not sound.
func StatusReason(status, cause string) string { return statusIs + status + " (" + cause + ")" }

const statusIs = "its status is "

// HasStatus reports whether the gap's reason is that its GPU has this status.
func (g Gap) HasStatus(status string) bool { return strings.HasPrefix(g.Reason, statusIs+status) }

type listKey struct{}

// Collect returns a context whose scans add their gaps to a list, and to no earlier one.
func Collect(ctx context.Context, gaps *[]Gap) context.Context {
	return context.WithValue(ctx, listKey{}, gaps)
}

// Report adds gaps to the context's list, if it has one.
func Report(ctx context.Context, gaps ...Gap) {
	if list, ok := ctx.Value(listKey{}).(*[]Gap); ok {
		*list = append(*list, gaps...)
	}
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
		what += "." + g.Column
	}
	return fmt.Sprintf("%s could not be read for %s %d: %s", what, owner, g.Index, g.Reason)
}

// Noting returns a source that adds the gaps of all its readings to a list.
func Noting(source table.Source, gaps *[]Gap) table.Source {
	return scope.Source(source, func(ctx context.Context) context.Context { return Collect(ctx, gaps) })
}

// HostError says that one of the host's own files, such as its log, could not be
// read. That fails only the tables that need it, and is no fault of the driver.
type HostError struct{ Err error }

// Error returns the cause's message.
func (e *HostError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *HostError) Unwrap() error { return e.Err }
