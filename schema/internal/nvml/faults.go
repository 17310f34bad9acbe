package nvml

import gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

func (g *GPU) eccErrors(kind gonvml.MemoryErrorType, span gonvml.EccCounterType) (int64, error) {
	return number(g, question{"nvmlDeviceGetTotalEccErrors", int(kind), int(span)}, func(d gonvml.Device) (uint64, gonvml.Return) {
		return d.GetTotalEccErrors(kind, span)
	})
}

// CorrectedErrors counts corrected memory errors since the driver was loaded.
func (g *GPU) CorrectedErrors() (int64, error) {
	return g.eccErrors(gonvml.MEMORY_ERROR_TYPE_CORRECTED, gonvml.VOLATILE_ECC)
}

// UncorrectedErrors counts uncorrected memory errors since the driver was loaded.
func (g *GPU) UncorrectedErrors() (int64, error) {
	return g.eccErrors(gonvml.MEMORY_ERROR_TYPE_UNCORRECTED, gonvml.VOLATILE_ECC)
}

// LifetimeCorrectedErrors counts corrected memory errors across reboots.
func (g *GPU) LifetimeCorrectedErrors() (int64, error) {
	return g.eccErrors(gonvml.MEMORY_ERROR_TYPE_CORRECTED, gonvml.AGGREGATE_ECC)
}

// LifetimeUncorrectedErrors counts uncorrected memory errors across reboots.
func (g *GPU) LifetimeUncorrectedErrors() (int64, error) {
	return g.eccErrors(gonvml.MEMORY_ERROR_TYPE_UNCORRECTED, gonvml.AGGREGATE_ECC)
}

// RemappedRows tells of bad memory rows that spare ones have replaced.
type RemappedRows struct {
	Correctable, Uncorrectable int64
	Pending, Failed            bool
}

// RemappedRows is offered from Ampere on.
func (g *GPU) RemappedRows() (RemappedRows, error) {
	return g.remapped.Get(func() (RemappedRows, error) {
		return invoke(g, "nvmlDeviceGetRemappedRows", func(d gonvml.Device) (RemappedRows, gonvml.Return) {
			correctable, uncorrectable, pending, failed, code := d.GetRemappedRows()
			return RemappedRows{int64(correctable), int64(uncorrectable), pending, failed}, code
		})
	})
}

// RetiredPagesPending reports whether bad pages await a reset. It is offered before Ampere.
func (g *GPU) RetiredPagesPending() (bool, error) {
	return on(plain(g, "nvmlDeviceGetRetiredPagesPendingStatus", gonvml.Device.GetRetiredPagesPendingStatus))
}

// RecoveryAction returns what the driver asks for to mend the GPU, or "" if nothing.
func (g *GPU) RecoveryAction() (string, error) {
	action, err := g.field(gonvml.FI_DEV_GET_GPU_RECOVERY_ACTION, 0)
	known := []string{"", "a GPU reset", "a reboot", "peer-to-peer traffic to be drained", "work to be drained, then a GPU reset"}
	if action < 0 || action >= int64(len(known)) {
		return "recovery (see nvidia-smi -q)", err
	}
	return known[action], err
}

// Fabric is a GPU's registration with an NVSwitch fabric.
type Fabric struct {
	// Unfinished is set when registration has not started or is under way.
	Unfinished bool
	// Status is NVML's code for a registration that has ended; 0 is success.
	Status int
}

// Fabric returns the zero value for a GPU that needs no registration.
func (g *GPU) Fabric() (Fabric, error) {
	return g.fabric.Get(func() (Fabric, error) {
		info, err := invoke(g, "nvmlDeviceGetGpuFabricInfo", gonvml.Device.GetGpuFabricInfo)
		switch info.State {
		case gonvml.GPU_FABRIC_STATE_NOT_SUPPORTED:
			return Fabric{}, err
		case gonvml.GPU_FABRIC_STATE_COMPLETED:
			if gonvml.Return(info.Status) == gonvml.ERROR_NOT_SUPPORTED {
				return Fabric{}, err
			}
			return Fabric{Status: int(info.Status)}, err
		default:
			return Fabric{Unfinished: true}, err
		}
	})
}
