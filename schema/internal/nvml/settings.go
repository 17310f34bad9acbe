package nvml

import (
	"fmt"
	"math"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/schema/internal/plausible"
)

func (g *GPU) pciID(pick func(gonvml.PciInfo) uint32) (string, error) {
	q := question{symbol: "nvmlDeviceGetPciInfo_v3"}
	info, err := ask(g, q, gonvml.Device.GetPciInfo)
	if err != nil {
		return "", err
	}
	id, err := plausible.Number(q.symbol, pick(info), plausible.Range{Least: 1, Most: math.MaxUint32})
	return fmt.Sprintf("0x%08X", id), err
}

// PCIID returns the device's and the vendor's id, as nvidia-smi spells them.
func (g *GPU) PCIID() (string, error) {
	return g.pciID(func(p gonvml.PciInfo) uint32 { return p.PciDeviceId })
}

// PCISubsystemID returns those of the board and its maker.
func (g *GPU) PCISubsystemID() (string, error) {
	return g.pciID(func(p gonvml.PciInfo) uint32 { return p.PciSubSystemId })
}

// DisplayActive reports whether the GPU drives a display.
func (g *GPU) DisplayActive() (bool, error) {
	return asBool(askNumber(g, "nvmlDeviceGetDisplayActive", flag, gonvml.Device.GetDisplayActive))
}

// PendingMIGMode reports whether MIG will be on after the next reset.
func (g *GPU) PendingMIGMode() (bool, error) {
	return asBool(askOneOfTwo(g, "nvmlDeviceGetMigMode", flag, gonvml.Device.GetMigMode, 1))
}

// PendingECCMode reports whether error correction will be on after the next reset.
func (g *GPU) PendingECCMode() (bool, error) {
	return asBool(askOneOfTwo(g, "nvmlDeviceGetEccMode", flag, gonvml.Device.GetEccMode, 1))
}

// MaxGraphicsClock returns the graphics engine's top clock in MHz.
func (g *GPU) MaxGraphicsClock() (int64, error) {
	return askNumberWith(g, "nvmlDeviceGetMaxClockInfo", topClock, gonvml.Device.GetMaxClockInfo, gonvml.CLOCK_GRAPHICS)
}

// ApplicationGraphicsClock returns the clock that is set for programs to run at, in MHz.
func (g *GPU) ApplicationGraphicsClock() (int64, error) {
	return askNumberWith(g, "nvmlDeviceGetApplicationsClock", topClock, gonvml.Device.GetApplicationsClock,
		gonvml.CLOCK_GRAPHICS)
}

// ApplicationMemoryClock returns the same for the memory.
func (g *GPU) ApplicationMemoryClock() (int64, error) {
	return askNumberWith(g, "nvmlDeviceGetApplicationsClock", topClock, gonvml.Device.GetApplicationsClock,
		gonvml.CLOCK_MEM)
}
