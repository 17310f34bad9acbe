-- The metrics that gpusql-exporter always serves. None of them starts CUDA.

-- metric: gpusql_driver_up
-- help: 1 if NVML answers, 0 if it is missing, failing or hung.
SELECT nvml_status = 'ok' AS value FROM gpu_driver;

-- metric: gpusql_driver_info
-- help: The driver's version and NVML's status.
SELECT driver_version, nvml_status AS status, 1 AS value FROM gpu_driver;

-- metric: gpusql_gpu_info
-- help: What each GPU is.
SELECT gpu_index, gpu_uuid, name, architecture, sm_arch, pci_address, vbios_version, 1 AS value FROM gpus;

-- metric: gpusql_gpu_power_limit_watts
-- help: The power limit in force.
SELECT gpu_index, gpu_uuid, power_limit_watts AS value FROM gpus;

-- metric: gpusql_gpu_utilization_ratio
-- help: Share of recent time in which a kernel ran.
SELECT gpu_index, gpu_uuid, utilization_percent / 100.0 AS value FROM gpu_metrics;

-- metric: gpusql_gpu_memory_utilization_ratio
-- help: Share of recent time in which memory was read or written.
SELECT gpu_index, gpu_uuid, memory_utilization_percent / 100.0 AS value FROM gpu_metrics;

-- metric: gpusql_gpu_memory_total_bytes
-- help: All memory, the driver's reserve included.
SELECT gpu_index, gpu_uuid, total_memory_bytes AS value FROM gpu_metrics;

-- metric: gpusql_gpu_memory_used_bytes
-- help: Memory in use.
SELECT gpu_index, gpu_uuid, used_memory_bytes AS value FROM gpu_metrics;

-- metric: gpusql_gpu_memory_free_bytes
-- help: Memory free.
SELECT gpu_index, gpu_uuid, free_memory_bytes AS value FROM gpu_metrics;

-- metric: gpusql_gpu_temperature_celsius
-- help: Temperature of the die.
SELECT gpu_index, gpu_uuid, temperature_celsius AS value FROM gpu_metrics;

-- metric: gpusql_gpu_memory_temperature_celsius
-- help: Temperature of the memory.
SELECT gpu_index, gpu_uuid, memory_temperature_celsius AS value FROM gpu_metrics;

-- metric: gpusql_gpu_power_watts
-- help: The board's power draw.
SELECT gpu_index, gpu_uuid, power_watts AS value FROM gpu_metrics;

-- metric: gpusql_gpu_energy_joules_total counter
-- help: Energy used since the driver was loaded.
SELECT gpu_index, gpu_uuid, energy_joules AS value FROM gpu_metrics;

-- metric: gpusql_gpu_fan_ratio
-- help: The fan's target speed.
SELECT gpu_index, gpu_uuid, fan_percent / 100.0 AS value FROM gpu_metrics;

-- metric: gpusql_gpu_sm_clock_hertz
-- help: Clock of the multiprocessors.
SELECT gpu_index, gpu_uuid, sm_clock_mhz * 1000000 AS value FROM gpu_metrics;

-- metric: gpusql_gpu_memory_clock_hertz
-- help: Clock of the memory.
SELECT gpu_index, gpu_uuid, memory_clock_mhz * 1000000 AS value FROM gpu_metrics;

-- metric: gpusql_gpu_pcie_lanes
-- help: PCIe lanes in use.
SELECT gpu_index, gpu_uuid, pcie_width AS value FROM gpu_metrics;

-- metric: gpusql_gpu_pcie_replays_total counter
-- help: PCIe packets that had to be sent again.
SELECT gpu_index, gpu_uuid, pcie_replays AS value FROM gpu_metrics;

-- metric: gpusql_gpu_ecc_corrected_errors_total counter
-- help: Memory errors corrected since the driver was loaded.
SELECT gpu_index, gpu_uuid, ecc_corrected_errors AS value FROM gpu_metrics;

-- metric: gpusql_gpu_ecc_uncorrected_errors_total counter
-- help: Memory errors not corrected since the driver was loaded.
SELECT gpu_index, gpu_uuid, ecc_uncorrected_errors AS value FROM gpu_metrics;

-- metric: gpusql_gpu_health_problems
-- help: Problems that gpu_health finds. A sound GPU has no series.
SELECT gpu_index, gpu_uuid, rule, severity, count(*) AS value FROM gpu_health GROUP BY 1, 2, 3, 4;

-- metric: gpusql_gpu_processes
-- help: Processes on the GPU, as far as the exporter can see them.
SELECT gpu_index, gpu_uuid, (SELECT count(*) FROM gpu_processes AS p WHERE p.gpu_index = g.gpu_index) AS value
FROM gpus AS g WHERE status = 'ok';

-- metric: gpusql_gpu_up
-- help: 1 if the GPU answers, 0 if it is lost or hung.
SELECT gpu_index, gpu_uuid, status = 'ok' AS value FROM gpus;
