package shell

import "github.com/gpusql/gpusql/internal/gap"

// gaps follows what the source could not read.
type gaps struct {
	found []gap.Gap // by the statement under way
	seen  bool      // by any statement since Count or Holds began
	// told is set while work is repeated, and holds the warnings that need no repeating.
	told map[string]bool
}

// tellOfGaps warns of what the last statement could not read.
func (s *Shell) tellOfGaps() {
	for _, sentence := range gap.Describe(s.gaps.found) {
		s.gaps.seen = true
		s.tell(sentence)
	}
	s.gaps.found = nil
}

// tell warns, but only once while work is repeated.
func (s *Shell) tell(sentence string) {
	if !s.gaps.told[sentence] || s.out.frame != nil {
		s.warn("gpusql: %s", sentence)
	}
	if s.gaps.told != nil {
		s.gaps.told[sentence] = true
	}
}
