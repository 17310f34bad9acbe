, used AS MATERIALIZED (
  SELECT part, series, host, began, ended, broken, uuids, gpu_uuid, max(gpu_index) AS gpu, sum(w) AS seconds,
    min(gpu_index) AS lowest_gpu, max(min(t - w), began) AS came, min(t) AS first_seen, max(t) AS went,
    sum(w * utilization_percent) / sum(w) FILTER (WHERE utilization_percent NOT NULL) AS utilization,
    sum(w * power_watts) / sum(w) FILTER (WHERE power_watts NOT NULL) AS watts, sum(w * power_watts) AS drawn,
    -- The GPU's own counter is exact, unless the driver has been reloaded.
    iif(min(energy_joules) = max(energy_joules) FILTER (WHERE t = began)
      AND max(energy_joules) = max(energy_joules) FILTER (WHERE t = ended),
      nullif(max(energy_joules) - min(energy_joules), 0), NULL) AS counted,
    max(used_memory_bytes) AS peak, max(total_memory_bytes) AS capacity, max(temperature_celsius) AS hottest,
    sum(w * sm_clock_mhz) FILTER (WHERE utilization_percent >= 50)
      / sum(w) FILTER (WHERE utilization_percent >= 50 AND sm_clock_mhz NOT NULL) AS clock,
    total(w) FILTER (WHERE heat) AS hot, min(at) FILTER (WHERE heat) AS hot_at,
    total(w) FILTER (WHERE cap) AS capped, min(pcie_width) FILTER (WHERE utilization_percent >= 50) AS lanes,
    max(used_memory_bytes) FILTER (WHERE fifth = 2) AS peak2, max(used_memory_bytes) FILTER (WHERE fifth = 3) AS peak3,
    max(used_memory_bytes) FILTER (WHERE fifth = 4) AS peak4, max(used_memory_bytes) FILTER (WHERE fifth = 5) AS peak5,
    max(t) FILTER (WHERE fifth = 2) AS t2,
    max(id) FILTER (WHERE t = ended) AS last_id, min(id) FILTER (WHERE fifth = 3) AS middle_id
  FROM (
    SELECT *, instr(throttle_reasons, 'slowdown') AS heat, instr(throttle_reasons, 'sw_power_cap') AS cap
    FROM samples CROSS JOIN gpu_metrics ON snapshot_id = id WHERE coalesce(instr(uuids, gpu_uuid), gpu_uuid NOT NULL))
  GROUP BY part, gpu_uuid
), limits AS MATERIALIZED (
  SELECT part, gpu_uuid, limited_by, sum(w) AS seconds, min(t - w) AS began, max(t) AS ended,
    sum(w * busy_percent) AS busy, sum(w) FILTER (WHERE busy_percent NOT NULL) AS busy_known,
    sum(w * tensor_peak_percent) AS tensor, sum(w) FILTER (WHERE tensor_peak_percent NOT NULL) AS tensor_known,
    sum(w * memory_gb_s) AS moved, sum(w) FILTER (WHERE memory_gb_s NOT NULL) AS moved_known
  FROM samples CROSS JOIN gpu_activity ON snapshot_id = id GROUP BY part, gpu_uuid, limited_by
), achieved AS MATERIALIZED (
  SELECT part, gpu_uuid, sum(busy) / sum(busy_known) AS busy, sum(tensor) / sum(tensor_known) AS tensor,
    sum(moved) / sum(moved_known) AS moved, sum(busy) FILTER (WHERE working) AS work,
    sum(seconds) FILTER (WHERE working) AS working, total(seconds) FILTER (WHERE limited_by = 'host') AS waiting,
    max(ended) FILTER (WHERE working) - min(began) FILTER (WHERE working) AS stretch,
    max(ended) FILTER (WHERE working) AS worked_until,
    total(seconds) FILTER (WHERE limited_by = 'idle') AS idle,
    max(seconds) FILTER (WHERE working) AS longest, total(seconds) FILTER (WHERE limited_by IS NULL) AS untold,
    substr(max(format('%016.3f%s', seconds, limited_by)) FILTER (WHERE working), 17) AS chief
  FROM (SELECT *, limited_by <> 'idle' AS working FROM limits) GROUP BY part, gpu_uuid
), cards AS MATERIALIZED (
  SELECT part, gpu_uuid, name, power_limit_watts, max(snapshot_id) FROM (
    SELECT part, min(id) AS first, max(id) AS last FROM samples CROSS JOIN snapshot_tables ON snapshot_id = id
      AND table_name = 'gpus' AND snapshot_tables.error IS NULL GROUP BY part) AS ends
  CROSS JOIN gpus WHERE snapshot_id IN (first, last) AND name NOT NULL GROUP BY part, gpu_uuid
), figures AS MATERIALIZED (
  SELECT *, CASE WHEN untold > max(coalesce(working, 0), seconds / 10) THEN NULL
    WHEN chief IS NULL THEN iif(idle > 0, 'idle', NULL) WHEN waiting + pauses > longest THEN 'host' ELSE chief
    END AS limited_by, iif(ended > began, coalesce(iif(broken AND series = '', NULL, counted), drawn), NULL) AS joules
  FROM (
    -- A run that is idle between two bursts of work is waiting for its host.
    -- Samples of a run's first instant each count for the same millisecond, so the work may exceed its stretch.
    SELECT *, iif(series = '', 0, min(max(stretch - working, 0), idle)) AS pauses
    FROM used LEFT JOIN achieved USING (part, gpu_uuid) LEFT JOIN cards USING (part, gpu_uuid))
)
