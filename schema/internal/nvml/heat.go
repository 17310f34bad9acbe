package nvml

import (
	"cmp"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/schema/internal/plausible"
)

// Temperature returns the die's temperature in °C.
func (g *GPU) Temperature() (int64, error) {
	return anyForm(func() (int64, error) {
		return askNumberWith(g, "nvmlDeviceGetTemperature", celsius, gonvml.Device.GetTemperature, gonvml.TEMPERATURE_GPU)
	}, func() (int64, error) {
		const symbol = "nvmlDeviceGetTemperatureV"
		t, err := fill(g, symbol, gonvml.Temperature{Version: structVersion[gonvml.Temperature](1)})
		if err != nil {
			return 0, err
		}
		return plausible.Number(symbol, t.Temperature, celsius)
	})
}

// MemoryTemperature returns the memory's temperature in °C.
func (g *GPU) MemoryTemperature() (int64, error) {
	return g.field(gonvml.FI_DEV_MEMORY_TEMP, 0, hotCelsius)
}

// TemperatureMargin returns how many °C are left until the GPU slows itself.
func (g *GPU) TemperatureMargin() (int64, error) {
	const symbol = "nvmlDeviceGetMarginTemperature"
	margin, err := fill(g, symbol, gonvml.MarginTemperature{Version: structVersion[gonvml.MarginTemperature](1)})
	if err != nil {
		return 0, err
	}
	return plausible.Number(symbol, margin.MarginTemperature, plausible.Range{Least: -100, Most: 200})
}

// threshold returns a limit in °C.
func (g *GPU) threshold(which gonvml.TemperatureThresholds) (int64, error) {
	return askNumberWith(g, "nvmlDeviceGetTemperatureThreshold", hotCelsius, gonvml.Device.GetTemperatureThreshold, which)
}

// dieThreshold also tries the successors of that call, which NVIDIA has deprecated.
// They give a limit, and the die's temperature, as margins below one reference.
func (g *GPU) dieThreshold(which gonvml.TemperatureThresholds, marginField int) (int64, error) {
	return anyForm(func() (int64, error) { return g.threshold(which) }, func() (int64, error) {
		limit, err := g.field(marginField, 0, plausible.Range{Least: -100, Most: 100})
		if err != nil {
			return 0, err
		}
		now, nowErr := g.Temperature()
		margin, err := g.TemperatureMargin()
		return now + margin - limit, cmp.Or(nowErr, err)
	})
}

// SlowdownTemperature returns where the hardware starts to slow itself, in °C.
func (g *GPU) SlowdownTemperature() (int64, error) {
	return g.dieThreshold(gonvml.TEMPERATURE_THRESHOLD_SLOWDOWN, gonvml.FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT)
}

// ShutdownTemperature returns where the GPU turns itself off, in °C.
func (g *GPU) ShutdownTemperature() (int64, error) {
	return g.dieThreshold(gonvml.TEMPERATURE_THRESHOLD_SHUTDOWN, gonvml.FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT)
}

// MaxTemperature returns the most at which the die is meant to work, in °C.
func (g *GPU) MaxTemperature() (int64, error) {
	return g.dieThreshold(gonvml.TEMPERATURE_THRESHOLD_GPU_MAX, gonvml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT)
}

// MaxMemoryTemperature returns the same for the memory.
func (g *GPU) MaxMemoryTemperature() (int64, error) {
	return g.threshold(gonvml.TEMPERATURE_THRESHOLD_MEM_MAX)
}
