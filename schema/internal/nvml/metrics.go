package nvml

import (
	"encoding/binary"
	"errors"
	"strconv"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Memory is a GPU's memory, in bytes.
type Memory struct {
	Total, Used, Free int64
	// Reserved is the driver's share. Drivers before 510 count it in Used.
	Reserved    int64
	HasReserved bool
}

// Memory returns what nvidia-smi shows.
func (g *GPU) Memory() (Memory, error) {
	return g.memory.Get(func() (Memory, error) {
		m, err := invoke(g, "nvmlDeviceGetMemoryInfo_v2", gonvml.Device.GetMemoryInfo_v2)
		if e, ok := errors.AsType[*Error](err); ok &&
			(e.code == gonvml.ERROR_FUNCTION_NOT_FOUND || e.code == gonvml.ERROR_ARGUMENT_VERSION_MISMATCH) {
			old, err := invoke(g, "nvmlDeviceGetMemoryInfo", gonvml.Device.GetMemoryInfo)
			return Memory{Total: int64(old.Total), Used: int64(old.Used), Free: int64(old.Free)}, err
		}
		return Memory{int64(m.Total), int64(m.Used), int64(m.Free), int64(m.Reserved), true}, err
	})
}

func (g *GPU) utilization(i int) (int64, error) {
	return part(g, "nvmlDeviceGetUtilizationRates", func(d gonvml.Device) (uint32, uint32, gonvml.Return) {
		u, code := d.GetUtilizationRates()
		return u.Gpu, u.Memory, code
	}, i)
}

// Utilization returns the percent of recent time in which a kernel ran.
func (g *GPU) Utilization() (int64, error) { return g.utilization(0) }

// MemoryUtilization returns the percent of recent time in which memory was read or written.
func (g *GPU) MemoryUtilization() (int64, error) { return g.utilization(1) }

// EncoderUtilization returns the video encoder's use in percent.
func (g *GPU) EncoderUtilization() (int64, error) {
	return part(g, "nvmlDeviceGetEncoderUtilization", gonvml.Device.GetEncoderUtilization, 0)
}

// DecoderUtilization returns the video decoder's use in percent.
func (g *GPU) DecoderUtilization() (int64, error) {
	return part(g, "nvmlDeviceGetDecoderUtilization", gonvml.Device.GetDecoderUtilization, 0)
}

// Temperature returns the die's temperature in °C.
func (g *GPU) Temperature() (int64, error) {
	return with(g, "nvmlDeviceGetTemperature", gonvml.Device.GetTemperature, gonvml.TEMPERATURE_GPU)
}

// MemoryTemperature returns the memory's temperature in °C.
func (g *GPU) MemoryTemperature() (int64, error) {
	celsius, err := g.field(gonvml.FI_DEV_MEMORY_TEMP, 0)
	if err == nil && celsius == 0 { // what a GPU without the sensor may answer
		err = g.library.result(fieldValues, gonvml.ERROR_NO_DATA)
	}
	return celsius, err
}

const fieldValues = "nvmlDeviceGetFieldValues"

// field reads one whole-number field. Each has a result code and a type of its own.
func (g *GPU) field(id, scope int) (int64, error) {
	return number(g, question{fieldValues, id, scope}, func(d gonvml.Device) (int, gonvml.Return) {
		fields := []gonvml.FieldValue{{FieldId: uint32(id), ScopeId: uint32(scope)}}
		if code := d.GetFieldValues(fields); code != gonvml.SUCCESS {
			return 0, code
		}
		raw, code := binary.NativeEndian.Uint64(fields[0].Value[:]), gonvml.Return(fields[0].NvmlReturn)
		if code != gonvml.SUCCESS {
			return 0, code
		}
		switch gonvml.ValueType(fields[0].ValueType) {
		case gonvml.VALUE_TYPE_UNSIGNED_INT:
			return int(uint32(raw)), code
		case gonvml.VALUE_TYPE_SIGNED_INT:
			return int(int32(raw)), code
		case gonvml.VALUE_TYPE_UNSIGNED_SHORT:
			return int(uint16(raw)), code
		case gonvml.VALUE_TYPE_UNSIGNED_LONG, gonvml.VALUE_TYPE_UNSIGNED_LONG_LONG, gonvml.VALUE_TYPE_SIGNED_LONG_LONG:
			return int(raw), code
		default:
			return 0, gonvml.ERROR_NO_DATA
		}
	})
}

// Power returns the board's draw in watts.
func (g *GPU) Power() (float64, error) {
	return thousandths(plain(g, "nvmlDeviceGetPowerUsage", gonvml.Device.GetPowerUsage))
}

// Energy returns the joules used since the driver was loaded.
func (g *GPU) Energy() (float64, error) {
	return thousandths(plain(g, "nvmlDeviceGetTotalEnergyConsumption", gonvml.Device.GetTotalEnergyConsumption))
}

// Fan returns the fan's target speed in percent.
func (g *GPU) Fan() (int64, error) {
	return plain(g, "nvmlDeviceGetFanSpeed", gonvml.Device.GetFanSpeed)
}

// SMClock returns the multiprocessors' clock in MHz.
func (g *GPU) SMClock() (int64, error) {
	return with(g, "nvmlDeviceGetClockInfo", gonvml.Device.GetClockInfo, gonvml.CLOCK_SM)
}

// MemoryClock returns the memory's clock in MHz.
func (g *GPU) MemoryClock() (int64, error) {
	return with(g, "nvmlDeviceGetClockInfo", gonvml.Device.GetClockInfo, gonvml.CLOCK_MEM)
}

// PerformanceState returns the N of PN, from 0 (fastest) to 15.
func (g *GPU) PerformanceState() (int64, error) {
	return plain(g, "nvmlDeviceGetPerformanceState", func(d gonvml.Device) (gonvml.Pstates, gonvml.Return) {
		state, code := d.GetPerformanceState()
		if code == gonvml.SUCCESS && state == gonvml.PSTATE_UNKNOWN {
			code = gonvml.ERROR_NO_DATA
		}
		return state, code
	})
}

// throttleNames are nvidia-smi's, by bit.
var throttleNames = []string{
	"gpu_idle", "applications_clocks_setting", "sw_power_cap", "hw_slowdown", "sync_boost",
	"sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown", "display_clock_setting",
}

// ThrottleReasons names what holds the clocks down.
func (g *GPU) ThrottleReasons() ([]string, error) {
	symbol, read := "nvmlDeviceGetCurrentClocksEventReasons", gonvml.Device.GetCurrentClocksEventReasons
	if !g.library.has(symbol) { // its name before driver 535
		symbol, read = "nvmlDeviceGetCurrentClocksThrottleReasons", gonvml.Device.GetCurrentClocksThrottleReasons
	}
	mask, err := plain(g, symbol, read)
	var reasons []string
	for bit := range 64 {
		switch {
		case mask>>bit&1 == 0:
		case bit < len(throttleNames):
			reasons = append(reasons, throttleNames[bit])
		default:
			reasons = append(reasons, "bit_"+strconv.Itoa(bit))
		}
	}
	return reasons, err
}

// PCIeGeneration returns the link's generation now.
func (g *GPU) PCIeGeneration() (int64, error) {
	return plain(g, "nvmlDeviceGetCurrPcieLinkGeneration", gonvml.Device.GetCurrPcieLinkGeneration)
}

// PCIeWidth returns the lanes in use now.
func (g *GPU) PCIeWidth() (int64, error) {
	return plain(g, "nvmlDeviceGetCurrPcieLinkWidth", gonvml.Device.GetCurrPcieLinkWidth)
}

// PCIeReplays returns the count of packets sent again.
func (g *GPU) PCIeReplays() (int64, error) {
	return plain(g, "nvmlDeviceGetPcieReplayCounter", gonvml.Device.GetPcieReplayCounter)
}

// PCIeSent samples the traffic from the GPU for 20 ms, in KB/s.
func (g *GPU) PCIeSent() (int64, error) {
	return with(g, "nvmlDeviceGetPcieThroughput", gonvml.Device.GetPcieThroughput, gonvml.PCIE_UTIL_TX_BYTES)
}

// PCIeReceived samples the traffic to the GPU for 20 ms, in KB/s.
func (g *GPU) PCIeReceived() (int64, error) {
	return with(g, "nvmlDeviceGetPcieThroughput", gonvml.Device.GetPcieThroughput, gonvml.PCIE_UTIL_RX_BYTES)
}
