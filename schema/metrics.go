// gpu_metrics has a row for each physical GPU, with what it is doing now.
//
//	SELECT gpu_index, utilization_percent, temperature_celsius, power_watts FROM gpu_metrics;
//	SELECT gpu_index FROM gpu_metrics WHERE throttle_reasons LIKE '%thermal%';

package schema

import (
	"cmp"
	"strings"
	"time"

	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

const errReserveUnknown absence = "this driver counts its reserve as used"

func metricsColumns() columns[gpuRow] {
	moving := columns[gpuRow]{
		timestamp("read_at", "When the statement first read this table.", func(g gpuRow) (time.Time, error) {
			return g.reading.readAt.Get(func() (time.Time, error) { return g.reading.now(), nil })
		}),
		integer("utilization_percent", "percent", "Share of the last sample period in which a kernel ran.", gpuRow.Utilization),
		integer("memory_utilization_percent", "percent", "Share of that period in which memory was read or written; not how full it is.", gpuRow.MemoryUtilization),
		totalBytesColumn(gpuRow.Memory),
		usedBytesColumn(gpuRow.Memory),
		freeBytesColumn(gpuRow.Memory),
		integer("reserved_memory_bytes", "bytes", "Memory that the driver keeps for itself.", func(g gpuRow) (int64, error) {
			m, err := g.Memory()
			if err == nil && !m.HasReserved {
				err = errReserveUnknown
			}
			return m.Reserved, err
		}),
		integer("temperature_celsius", "°C", "Temperature of the die.", gpuRow.Temperature),
		decimal("power_watts", "W", "The board's power draw.", gpuRow.Power),
		decimal("energy_joules", "J", "Energy used since the driver was loaded.", gpuRow.Energy),
		integer("fan_percent", "percent", "The fan's target speed; NULL on a card without one.", gpuRow.Fan),
		integer("sm_clock_mhz", "MHz", "Clock of the multiprocessors.", gpuRow.SMClock),
		integer("memory_clock_mhz", "MHz", "Clock of the memory.", gpuRow.MemoryClock),
		integer("performance_state", "", "The N of nvidia-smi's PN, from 0 (fastest) to 15.", gpuRow.PerformanceState),
		text("throttle_reasons", "What holds the clocks down, in nvidia-smi's names with commas between, or none.", func(g gpuRow) (string, error) {
			reasons, err := g.ThrottleReasons()
			return cmp.Or(strings.Join(reasons, ","), "none"), err
		}),
		integer("encoder_utilization_percent", "percent", "Use of the video encoder.", gpuRow.EncoderUtilization),
		integer("decoder_utilization_percent", "percent", "Use of the video decoder.", gpuRow.DecoderUtilization),
		integer("memory_temperature_celsius", "°C", "Temperature of the memory.", gpuRow.MemoryTemperature),
		integer("pcie_generation", "", "The PCIe generation now; an idle GPU lowers it.", gpuRow.PCIeGeneration),
		integer("pcie_replays", "", "PCIe packets that had to be sent again.", gpuRow.PCIeReplays),
		integer("ecc_corrected_errors", "", "Memory errors corrected since the driver was loaded.", gpuRow.CorrectedErrors),
		integer("ecc_uncorrected_errors", "", "Memory errors not corrected since the driver was loaded.", gpuRow.UncorrectedErrors),
		integer("lifetime_ecc_corrected_errors", "", "Memory errors corrected, across reboots.", gpuRow.LifetimeCorrectedErrors),
	}
	cs := gpuKeys(table.Identity, gpuRow.gpu)
	for _, c := range moving {
		cs = append(cs, c.with(table.Volatile))
	}
	return append(cs,
		integer("lifetime_ecc_uncorrected_errors", "", "Memory errors not corrected, across reboots.", gpuRow.LifetimeUncorrectedErrors),
		integer("remapped_rows_correctable", "rows", "Memory rows replaced after corrected errors.", remapped(func(r nvml.RemappedRows) int64 { return r.Correctable })),
		integer("remapped_rows_uncorrectable", "rows", "Memory rows replaced after uncorrected errors.", remapped(func(r nvml.RemappedRows) int64 { return r.Uncorrectable })),
		boolean("row_remap_pending", "A row waits for a reset to be replaced.", remapped(func(r nvml.RemappedRows) bool { return r.Pending })),
		boolean("row_remap_failed", "A row could not be replaced.", remapped(func(r nvml.RemappedRows) bool { return r.Failed })),
		boolean("retired_pages_pending", "A bad page waits for a reset; GPUs before Ampere.", gpuRow.RetiredPagesPending),
		integer("pcie_width", "lanes", "PCIe lanes in use.", gpuRow.PCIeWidth),
		integer("pcie_tx_kb_s", "KB/s", "PCIe traffic from the GPU. It takes 20 ms, so it must be named.", gpuRow.PCIeSent).with(table.Hidden|table.Volatile),
		integer("pcie_rx_kb_s", "KB/s", "PCIe traffic to the GPU. It takes 20 ms, so it must be named.", gpuRow.PCIeReceived).with(table.Hidden|table.Volatile),
	)
}

func metricsTable() definition {
	cs := metricsColumns()
	return definition{Table: cs.table("gpu_metrics", "A row per physical GPU: use, memory, heat, power, clocks and error counts, read afresh by each statement."), live: onePerGPU(cs, 0)}
}

// pick reads one field of what a call returns.
func pick[R, S, V any](read func(R) (S, error), field func(S) V) func(R) (V, error) {
	return func(r R) (V, error) {
		whole, err := read(r)
		return field(whole), err
	}
}

func remapped[V any](field func(nvml.RemappedRows) V) func(gpuRow) (V, error) {
	return pick(gpuRow.RemappedRows, field)
}

func totalBytesColumn[R any](read func(R) (nvml.Memory, error)) column[R] {
	return integer("total_memory_bytes", "bytes", "All memory, the driver's reserve included, as in nvidia-smi.", pick(read, func(m nvml.Memory) int64 { return m.Total }))
}

func usedBytesColumn[R any](read func(R) (nvml.Memory, error)) column[R] {
	return integer("used_memory_bytes", "bytes", "Memory in use.", pick(read, func(m nvml.Memory) int64 { return m.Used })).with(table.Volatile)
}

func freeBytesColumn[R any](read func(R) (nvml.Memory, error)) column[R] {
	return integer("free_memory_bytes", "bytes", "Memory free.", pick(read, func(m nvml.Memory) int64 { return m.Free })).with(table.Volatile)
}
