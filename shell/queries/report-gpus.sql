-- With --db over a snapshot file: the figures of gpusql report, for each run and GPU
-- Each sample counts for the time since the one before. tensor_pct is the share of the tensor cores that is occupied.
-- include period
-- include figures
SELECT nullif(series, '') AS run, host, gpu, name, round(seconds, 1) AS seconds,
  round(coalesce(busy, utilization), 1) AS busy_pct, round(tensor, 1) AS tensor_pct, round(moved) AS memory_gb_s,
  round(peak / 1073741824.0, 1) AS peak_gib, round(capacity / 1073741824.0, 1) AS total_gib,
  round(iif(joules <> drawn AND ended - began >= 60, joules / (ended - began), watts)) AS watts, round(joules) AS energy_joules, limited_by, gpu_uuid,
  strftime('%Y-%m-%dT%H:%M:%fZ', came, 'unixepoch') AS began, strftime('%Y-%m-%dT%H:%M:%fZ', went, 'unixepoch') AS ended
FROM (SELECT *, min(began) OVER (PARTITION BY series) AS first FROM figures)
ORDER BY first, series, host, gpu
LIMIT coalesce((SELECT -1 FROM beats WHERE inside),
  gpusql_fail('no snapshot with gpu_metrics has been recorded for that run, host and time'));
