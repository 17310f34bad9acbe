-- A glance at every GPU: heat, power, use, memory and users
-- temp is in °C, and gib is memory used of the total.
.bars on
WITH m AS MATERIALIZED (
  SELECT gpu_index, temperature_celsius, power_watts, utilization_percent, used_memory_bytes, total_memory_bytes FROM gpusql_gpu_metrics
), p AS MATERIALIZED (
  SELECT gpu_index, group_concat(user, ' ') AS users
  FROM (SELECT DISTINCT gpu_index, coalesce(user_name, pid) AS user FROM gpusql_gpu_processes)
  GROUP BY gpu_index
)
SELECT
  g.gpu_index AS gpu,
  iif(g.status = 'ok', replace(g.name, 'NVIDIA ', ''), upper(g.status)) AS name,
  m.temperature_celsius AS temp,
  CAST(round(m.power_watts) AS INTEGER) AS watts,
  m.utilization_percent AS use_pct,
  CAST(round(100.0 * m.used_memory_bytes / m.total_memory_bytes) AS INTEGER) AS mem_pct,
  CAST(round(m.used_memory_bytes / 1073741824.0) AS INTEGER) || '/' || CAST(round(m.total_memory_bytes / 1073741824.0) AS INTEGER) AS gib,
  coalesce(p.users, '') AS users
-- The status is read last, so that it tells of a GPU that hung on any of the above.
FROM m
LEFT JOIN p USING (gpu_index)
CROSS JOIN gpusql_gpus AS g USING (gpu_index)
ORDER BY g.gpu_index;
