package nvml

import (
	"errors"
	"strings"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Slices returns the GPU's MIG devices: none if MIG is off or not offered.
func (g *GPU) Slices() ([]*GPU, error) {
	return g.slices.Get(func() ([]*GPU, error) {
		enabled, err := g.MIGMode()
		if errors.Is(err, ErrNotOffered) || err == nil && !enabled {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		slots, err := plain(g, "nvmlDeviceGetMaxMigDeviceCount", gonvml.Device.GetMaxMigDeviceCount)
		if err != nil {
			return nil, err
		}
		var slices []*GPU
		for slot := range int(slots) {
			device, err := invoke(g, "nvmlDeviceGetMigDeviceHandleByIndex", func(d gonvml.Device) (gonvml.Device, gonvml.Return) {
				return d.GetMigDeviceHandleByIndex(slot)
			})
			if Withheld(err) { // an empty slot, or another container's slice
				continue
			} else if err != nil {
				return nil, err
			}
			slice := &GPU{Index: slot, library: g.library, parent: g}
			_, _ = slice.device.Get(func() (gonvml.Device, error) { return device, nil })
			slices = append(slices, slice)
		}
		return slices, nil
	})
}

// Parent returns a slice's physical GPU.
func (g *GPU) Parent() *GPU { return g.parent }

// GPUInstanceID returns a slice's GPU instance.
func (g *GPU) GPUInstanceID() (int64, error) {
	return plain(g, "nvmlDeviceGetGpuInstanceId", gonvml.Device.GetGpuInstanceId)
}

// ComputeInstanceID returns a slice's compute instance.
func (g *GPU) ComputeInstanceID() (int64, error) {
	return plain(g, "nvmlDeviceGetComputeInstanceId", gonvml.Device.GetComputeInstanceId)
}

// Profile returns a slice's profile, such as 1g.10gb.
func (g *GPU) Profile() (string, error) {
	name, err := g.Name()
	_, profile, found := strings.Cut(name, "MIG ")
	if err == nil && !found {
		err = ErrNotOffered
	}
	return profile, err
}

// Multiprocessors returns a slice's count of them.
func (g *GPU) Multiprocessors() (int64, error) {
	return plain(g, "nvmlDeviceGetAttributes_v2", func(d gonvml.Device) (uint32, gonvml.Return) {
		attributes, code := d.GetAttributes()
		return attributes.MultiprocessorCount, code
	})
}
