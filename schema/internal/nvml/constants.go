package nvml

import (
	"sync"

	"github.com/gpusql/gpusql/internal/lazy"
)

// Constants holds the answers that are slow to get and are fixed in the hardware, such as
// a GPU's top clock. Readings that follow each other can share one.
type Constants struct {
	gpus lazy.Map[[2]int, *sync.Map]
}

// of goes by the count too, since the GPUs are numbered anew when one leaves.
func (c *Constants) of(index, count int) *sync.Map {
	answers, _ := c.gpus.At([2]int{index, count}).Get(func() (*sync.Map, error) { return new(sync.Map), nil })
	return answers
}

func (q question) constant() bool {
	switch q.symbol {
	case "nvmlDeviceGetMaxClockInfo", "nvmlDeviceGetTemperatureThreshold", "nvmlDeviceGetNumGpuCores",
		"nvmlDeviceGetMemoryBusWidth",
		"nvmlDeviceGetVbiosVersion", "nvmlDeviceGetSerial", "nvmlDeviceGetPowerManagementLimitConstraints",
		"nvmlDeviceGetPowerManagementDefaultLimit", "nvmlDeviceGetBusType", "nvmlDeviceGetC2cModeInfoV",
		"nvmlDeviceGetVirtualizationMode", "nvmlGpmQueryDeviceSupport":
		return true
	default:
		return false
	}
}
