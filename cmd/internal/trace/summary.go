package trace

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Kernel is the total of one kernel, or of one kind of copy.
type Kernel struct {
	Name               string
	Calls, Nanoseconds int64

	id int64
}

// Summary is what a trace has come to.
type Summary struct {
	Kernels          []*Kernel
	Processes        int
	Records, Dropped int64
	// GPUs has the UUIDs of those that have records.
	GPUs []string
	// Gaps has a sentence for each reason why something was not traced.
	Gaps []string
}

// Lines returns the summary in words, which end with the kernels that took the most time.
func (s Summary) Lines() []string {
	const shown, widest = 5, 100
	lines := slices.Clone(s.Gaps)
	var total int64
	for _, k := range s.Kernels {
		total += k.Nanoseconds
	}
	switch {
	case s.Records+s.Dropped == 0 && lines == nil:
		return []string{"no kernel, copy or memset was launched while the job was traced"}
	case s.Records+s.Dropped == 0:
		return lines
	}
	line := fmt.Sprintf("traced %d kernels, copies and memsets, which took %v", s.Records, rounded(total))
	if s.Dropped > 0 {
		line += fmt.Sprintf(", and dropped %d", s.Dropped)
	} else if lines != nil {
		line += ", but those are not all"
	}
	lines = append(lines, line)
	longest := slices.SortedStableFunc(slices.Values(s.Kernels), func(a, b *Kernel) int {
		return cmp.Compare(b.Nanoseconds, a.Nanoseconds)
	})
	for _, k := range longest[:min(shown, len(longest))] {
		if k.Calls > 0 {
			lines = append(lines, fmt.Sprintf("%5.1f%% %8d × %-8v %s", 100*float64(k.Nanoseconds)/float64(max(total, 1)),
				k.Calls,
				rounded(k.Nanoseconds/k.Calls), Short(k.Name, widest)))
		}
	}
	return lines
}

// rounded keeps three digits.
func rounded(nanoseconds int64) time.Duration {
	step := time.Duration(1)
	for n := nanoseconds; n >= 1000; n /= 10 {
		step *= 10
	}
	return time.Duration(nanoseconds).Round(step)
}
