package schema

import (
	"context"

	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/verdict"
)

// CUDA's tables and the host's take a few values from NVML. Whatever goes wrong there is NULL
// here, and in good time before the scan's own deadline.

// identify returns NVML's GPUs by their UUIDs and by their PCI addresses.
func (r *liveReading) identify() map[string]*verdict.GPU {
	known, _ := r.identities.Get(func() (map[string]*verdict.GPU, error) {
		patience, cancel := context.WithTimeout(context.Background(), r.clock.Left()/2)
		defer cancel()
		m, err := lazy.Await(patience, r.gpus)
		if err != nil {
			return nil, err
		}
		known := map[string]*verdict.GPU{}
		for i, names := range verdict.Each(m.GPUs, func(g *verdict.GPU) [2]string {
			uuid, _ := g.KnownUUID()
			address, _ := g.KnownAddress()
			return [2]string{uuid, address}
		}) {
			known[names[0]], known[names[1]] = m.GPUs[i], m.GPUs[i]
		}
		delete(known, "")
		return known, nil
	})
	return known
}

// physical finds the device's GPU: by UUID, or for a MIG slice by PCI address.
func (d deviceRow) physical() (*verdict.GPU, error) {
	id, err := d.Identity()
	name := "GPU-" + id.Own
	if err == nil && id.Slice {
		name, err = d.PCIAddress()
	}
	if err != nil {
		return nil, err
	}
	if g := d.reading.identify()[name]; g != nil {
		return g, nil
	}
	return nil, column.ErrUnknown
}

// askNVML puts one question to the device's physical GPU.
func askNVML[T any](d deviceRow, question func(*verdict.GPU) (T, error)) (answer T, err error) {
	g, err := d.physical()
	if err != nil {
		return answer, err
	}
	if answer, err = question(g); err != nil {
		return answer, column.ErrUnknown
	}
	return answer, nil
}
