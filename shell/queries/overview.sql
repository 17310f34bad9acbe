-- A glance at every GPU: heat, power, use, memory and users
-- temp is in °C, and gib is memory used of the total. users is ? where they cannot be listed.
-- note has the gravest problem that the driver tells at a glance, or else any throttling.
-- It is ? if the NVLinks cannot be read. gpusql check looks deeper, as for Xids.
.bars on
WITH links AS MATERIALIZED (
  SELECT gpu_index, sum(active) AS up, max(remote_type = 'switch') AS switched FROM gpusql_nvlinks GROUP BY 1
)
SELECT
  g.gpu_index AS gpu,
  iif(g.status = 'ok', replace(g.name, 'NVIDIA ', ''), upper(g.status)) AS name,
  m.temperature_celsius AS temp,
  CAST(round(m.power_watts) AS INTEGER) AS watts,
  m.utilization_percent AS use_pct,
  CAST(round(100.0 * m.used_memory_bytes / m.total_memory_bytes) AS INTEGER) AS mem_pct,
  CAST(round(m.used_memory_bytes / 1073741824.0) AS INTEGER) || '/'
    || CAST(round(m.total_memory_bytes / 1073741824.0) AS INTEGER) AS gib,
  coalesce(
    (SELECT group_concat(user, ' ')
     FROM (SELECT DISTINCT coalesce(user_name, pid) AS user FROM gpusql_gpu_processes AS p
       WHERE p.gpu_index = g.gpu_index)),
    iif(gpusql_gpu_unread('gpu_processes', g.gpu_index) IS NULL, '', '?')) AS users,
  CASE
    WHEN m.recovery_action = 'reset_gpu' OR g.error LIKE '%error 16 %' THEN 'needs reset'
    WHEN g.status <> 'ok' THEN g.status
    WHEN m.recovery_action <> 'none' THEN 'needs ' || replace(m.recovery_action, '_', ' ')
    WHEN m.ecc_uncorrected_errors > 0 OR m.row_remap_failed OR m.sram_threshold_exceeded THEN 'memory errors'
    WHEN m.row_remap_pending OR m.retired_pages_pending THEN 'needs reset'
    WHEN g.fabric_state <> 'registered' OR g.fabric_health <> 'ok' THEN 'fabric'
    -- Cards without a bridge have all their links down, but GPUs on switches are wired alike.
    WHEN gpusql_gpu_unread('nvlinks', g.gpu_index) IS NULL AND (
      SELECT coalesce(own.up, 0) < max(other.up)
      FROM links AS other LEFT JOIN links AS own ON own.gpu_index = g.gpu_index
      WHERE other.switched OR own.up > 0) THEN 'nvlink down'
    WHEN m.throttle_reasons LIKE '%thermal%' THEN 'too hot'
    -- The limits are slow to read, so they are asked for only in the heat.
    WHEN max(m.temperature_celsius, coalesce(m.memory_temperature_celsius, 0)) > 80 AND (
      SELECT m.temperature_celsius > max_temperature_celsius
        OR m.memory_temperature_celsius > coalesce(max_memory_temperature_celsius, 95)
      FROM gpusql_gpus WHERE gpu_index = g.gpu_index) THEN 'too hot'
    WHEN m.throttle_reasons LIKE '%hw_%' THEN 'hw slowdown'
    -- An idle GPU narrows its link to save power, and a superchip's is a placeholder.
    WHEN m.pcie_width < g.max_pcie_width AND m.performance_state = 0 AND m.pcie_generation = g.max_pcie_generation
      AND g.name NOT GLOB '* G[BH][0-9]*' THEN 'pcie x' || m.pcie_width
    WHEN m.pcie_generation < g.max_pcie_generation AND m.utilization_percent >= 50 AND m.performance_state <= 2
      AND g.name NOT GLOB '* G[BH][0-9]*' THEN 'pcie gen' || m.pcie_generation
    WHEN gpusql_gpu_unread('nvlinks', g.gpu_index) NOT NULL THEN '?'
    WHEN m.throttle_reasons LIKE '%sw_power_cap%' THEN 'power cap'
    ELSE ''
  END AS note
FROM gpusql_gpus AS g
JOIN gpusql_gpu_metrics AS m USING (gpu_index)
ORDER BY g.gpu_index;
