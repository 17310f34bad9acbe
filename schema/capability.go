package schema

import (
	"fmt"

	"github.com/gpusql/gpusql/schema/internal/column"
)

// capability is a compute capability.
type capability struct{ major, minor int }

// generation is what follows from a capability, and what the driver does not tell.
type generation struct {
	architecture string
	cores        int // FP32 lanes in a multiprocessor
}

// generation returns column.ErrUnknown for a capability that is not listed: cores have
// differed within one major version, so none is guessed.
func (c capability) generation() (generation, error) {
	switch c {
	case capability{3, 0}, capability{3, 2}, capability{3, 5}, capability{3, 7}:
		return generation{"Kepler", 192}, nil
	case capability{5, 0}, capability{5, 2}, capability{5, 3}:
		return generation{"Maxwell", 128}, nil
	case capability{6, 0}:
		return generation{"Pascal", 64}, nil
	case capability{6, 1}, capability{6, 2}:
		return generation{"Pascal", 128}, nil
	case capability{7, 0}, capability{7, 2}:
		return generation{"Volta", 64}, nil
	case capability{7, 5}:
		return generation{"Turing", 64}, nil
	case capability{8, 0}:
		return generation{"Ampere", 64}, nil
	case capability{8, 6}, capability{8, 7}, capability{8, 8}:
		return generation{"Ampere", 128}, nil
	case capability{8, 9}:
		return generation{"Ada Lovelace", 128}, nil
	case capability{9, 0}:
		return generation{"Hopper", 128}, nil
	case capability{10, 0}, capability{10, 1}, capability{10, 3}, capability{11, 0}, capability{12, 0}, capability{12, 1}:
		return generation{"Blackwell", 128}, nil
	default:
		return generation{}, column.ErrUnknown
	}
}

func architectureColumn[R any](read func(R) (capability, error)) column.Column[R] {
	return column.Text("architecture",
		"The architecture, such as Hopper; NULL for a capability that gpusql does not know.",
		func(r R) (string, error) {
			c, err := read(r)
			if err != nil {
				return "", err
			}
			g, err := c.generation()
			return g.architecture, err
		})
}

func capabilityColumn[R any](read func(R) (capability, error)) column.Column[R] {
	return column.Real("compute_capability", "", "The compute capability as a number, so that >= 8.0 holds for 10.0.",
		func(r R) (float64, error) {
			c, err := read(r)
			return float64(c.major*10+c.minor) / 10, err
		})
}

func smArchColumn[R any](read func(R) (capability, error)) column.Column[R] {
	return column.Text("sm_arch", "The target for nvcc -arch, such as sm_90.", func(r R) (string, error) {
		c, err := read(r)
		return fmt.Sprintf("sm_%d%d", c.major, c.minor), err
	})
}
