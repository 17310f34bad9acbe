package schema

import (
	"context"

	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
)

// nvmlView gives CUDA's tables their few values from NVML. Whatever goes wrong
// there is NULL here, and in good time before the scan's own deadline.
type nvmlView struct {
	ctx     context.Context
	reading *liveReading
}

// gpus returns the GPUs once each has told its UUID and address, or failed to.
func (v nvmlView) gpus() []*nvml.GPU {
	r := v.reading
	ctx, cancel := half(v.ctx)
	defer cancel()
	gpus, _ := within(ctx, r, &r.nvml, r.gpus)
	r.identifying.Do(func() {
		_, _ = visit(v.ctx, r, gpus, func(g *nvml.GPU) (string, error) {
			_, _ = g.UUID()
			return g.PCIAddress()
		})
	})
	return gpus
}

// prepare does that ahead of need. It outlives a scan that ends early, which
// would otherwise leave the GPUs abandoned for the rest of the reading.
func (v nvmlView) prepare() {
	deadline, _ := v.ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	nvmlView{ctx, v.reading}.gpus()
}

// physical finds the device's GPU: by UUID, or for a MIG slice by PCI address.
func (v nvmlView) physical(d *device) (*nvml.GPU, error) {
	own, _, slice, err := d.identity()
	want, key := "GPU-"+own, (*nvml.GPU).UUID
	if err == nil && slice {
		want, err = d.pciAddress()
		key = (*nvml.GPU).PCIAddress
	}
	if err != nil {
		return nil, err
	}
	for _, g := range v.gpus() {
		if got, _ := key(g); got == want {
			return g, nil
		}
	}
	return nil, column.ErrUnknown
}

// askNVML puts one question to the device's physical GPU.
func askNVML[T any](v nvmlView, d *device, question func(*nvml.GPU) (T, error)) (answer T, err error) {
	g, err := v.physical(d)
	if err != nil {
		return answer, err
	}
	if answers, err := visit(v.ctx, v.reading, []*nvml.GPU{g}, question); err == nil {
		return answers[0], nil
	}
	return answer, column.ErrUnknown
}
