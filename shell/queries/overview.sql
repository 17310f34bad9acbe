-- A glance at every GPU: heat, power, use, memory and users
-- temp is in °C, and gib is memory used of the total. users is ? where they cannot be listed.
.bars on
SELECT
  g.gpu_index AS gpu,
  iif(g.status = 'ok', replace(g.name, 'NVIDIA ', ''), upper(g.status)) AS name,
  m.temperature_celsius AS temp,
  CAST(round(m.power_watts) AS INTEGER) AS watts,
  m.utilization_percent AS use_pct,
  CAST(round(100.0 * m.used_memory_bytes / m.total_memory_bytes) AS INTEGER) AS mem_pct,
  CAST(round(m.used_memory_bytes / 1073741824.0) AS INTEGER) || '/' || CAST(round(m.total_memory_bytes / 1073741824.0) AS INTEGER) AS gib,
  coalesce(
    (SELECT group_concat(user, ' ')
     FROM (SELECT DISTINCT coalesce(user_name, pid) AS user FROM gpusql_gpu_processes AS p WHERE p.gpu_index = g.gpu_index)),
    iif(gpusql_gpu_unread('gpu_processes', g.gpu_index) IS NULL, '', '?')) AS users
FROM gpusql_gpus AS g
JOIN gpusql_gpu_metrics AS m USING (gpu_index)
ORDER BY g.gpu_index;
