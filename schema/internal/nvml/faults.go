package nvml

import (
	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/schema/internal/plausible"
)

func (g *GPU) eccErrors(kind gonvml.MemoryErrorType, span gonvml.EccCounterType) (int64, error) {
	q := question{symbol: "nvmlDeviceGetTotalEccErrors", a: int(kind), b: int(span)}
	return number(g, q, plausible.Count, func(d gonvml.Device) (uint64, gonvml.Return) {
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

// remapped returns one of the four things that the driver tells of bad memory
// rows which spare ones have replaced. It is offered from Ampere on.
func (g *GPU) remapped(i int) (int64, error) {
	const symbol = "nvmlDeviceGetRemappedRows"
	answers, err := ask(g, question{symbol: symbol}, func(d gonvml.Device) ([4]int, gonvml.Return) {
		correctable, uncorrectable, pending, failed, code := d.GetRemappedRows()
		bit := map[bool]int{true: 1}
		return [4]int{correctable, uncorrectable, bit[pending], bit[failed]}, code
	})
	if err != nil {
		return 0, err
	}
	return plausible.Number(symbol, answers[i], plausible.Small)
}

// CorrectableRemaps counts the rows replaced after corrected errors.
func (g *GPU) CorrectableRemaps() (int64, error) { return g.remapped(0) }

// UncorrectableRemaps counts the rows replaced after uncorrected errors.
func (g *GPU) UncorrectableRemaps() (int64, error) { return g.remapped(1) }

// RemapPending reports whether a row waits for a reset to be replaced.
func (g *GPU) RemapPending() (bool, error) { return on(g.remapped(2)) }

// RemapFailed reports whether a row could not be replaced.
func (g *GPU) RemapFailed() (bool, error) { return on(g.remapped(3)) }

// RetiredPagesPending reports whether bad pages await a reset. It is offered before Ampere.
func (g *GPU) RetiredPagesPending() (bool, error) {
	return on(plain(g, "nvmlDeviceGetRetiredPagesPendingStatus", flag, gonvml.Device.GetRetiredPagesPendingStatus))
}

// RecoveryAction returns what the driver asks for to mend the GPU, or "" if nothing.
func (g *GPU) RecoveryAction() (string, error) {
	action, err := g.field(gonvml.FI_DEV_GET_GPU_RECOVERY_ACTION, 0, plausible.Small)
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
	info, err := ask(g, question{symbol: "nvmlDeviceGetGpuFabricInfo"}, gonvml.Device.GetGpuFabricInfo)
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
}
