-- With --db over a snapshot file: what changed on each host, and its Xids (parameters host and since)
-- host picks one host, and since is how far to look back, such as 24h or 7d.
-- A change is dated by the first snapshot that shows it. A value that could not be read is no change.
.param default host
.param default since
WITH recorded AS MATERIALIZED (
  SELECT snapshot_id AS id, host, taken_at, table_name, error
  FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE (:host IS NULL OR host = CAST(:host AS TEXT) COLLATE NOCASE)
    AND table_name IN ('gpus', 'gpu_metrics', 'gpu_driver', 'gpu_health', 'gpu_events')
), states (host, taken_at, gpu, origin, facts) AS (
  SELECT host, taken_at, gpu_index, table_name, json_object(
    'status', status, 'gpu_uuid', gpu_uuid, 'name', name, 'vbios_version', vbios_version,
    'total_memory_bytes', total_memory_bytes,
    'persistence_mode', persistence_mode, 'compute_mode', compute_mode, 'mig_mode', mig_mode, 'ecc_mode', ecc_mode,
    'power_limit_watts', power_limit_watts, 'max_pcie_width', max_pcie_width)
  FROM recorded JOIN gpus ON snapshot_id = id WHERE table_name = 'gpus'
  UNION ALL
  SELECT host, taken_at, gpu_index, table_name, json_object(
    'ecc_uncorrected_errors', ecc_uncorrected_errors, 'remapped_rows_correctable', remapped_rows_correctable,
    'remapped_rows_uncorrectable', remapped_rows_uncorrectable, 'row_remap_pending', row_remap_pending,
    'row_remap_failed', row_remap_failed)
  FROM recorded JOIN gpu_metrics ON snapshot_id = id WHERE table_name = 'gpu_metrics'
  UNION ALL
  SELECT r.host, taken_at, NULL, table_name, json_object('driver_version', driver_version, 'cuda_status', cuda_status)
  FROM recorded AS r JOIN gpu_driver ON snapshot_id = id WHERE table_name = 'gpu_driver'
  UNION ALL
  SELECT host, taken_at, NULL, table_name, json_object(
    'driver', coalesce(error, 'ok'),
    'gpu_count', iif(error IS NULL, (SELECT count(*) FROM gpus WHERE snapshot_id = id), NULL))
  FROM recorded WHERE table_name = 'gpus'
  UNION ALL
  SELECT host, taken_at, NULL, table_name, json_object('problems', coalesce(
    (SELECT group_concat(rule || coalesce(' on GPU ' || gpu_index, ''), ', ') FROM gpu_health WHERE snapshot_id = id),
      'none'))
  FROM recorded WHERE table_name = 'gpu_health' AND error IS NULL
), changes AS (
  -- Most snapshots are like the one before, so only the others are taken apart.
  SELECT host, taken_at, gpu, fact.key, fact.value,
    lag(fact.value) OVER (PARTITION BY host, gpu, fact.key ORDER BY taken_at) AS old
  FROM (SELECT *, lag(facts) OVER (PARTITION BY host, gpu, origin ORDER BY taken_at) AS before FROM states),
    json_each(facts) AS fact
  WHERE facts IS NOT before AND fact.value NOT NULL
), logged AS (
  -- A file of release 0.1 has no gpu_events. It is then not read, and snapshot_id finds the NULL outside.
  SELECT (SELECT json_group_array(json_array(at, host, gpu, what, message)) FROM (
    SELECT coalesce(occurred_at, min(taken_at)) AS at, host, gpu_index AS gpu, kind || coalesce(' ' || xid, '') AS what,
      message
    FROM recorded CROSS JOIN gpu_events ON snapshot_id = id WHERE table_name = 'gpu_events'
    GROUP BY host, log_stamp, message)) AS events
  FROM (SELECT NULL AS snapshot_id)
)
SELECT * FROM (
  SELECT taken_at AS at, host, gpu, key AS what, old, value AS new FROM changes WHERE value <> old
  UNION ALL
  SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, NULL, value ->> 4 FROM logged, json_each(events)
) WHERE at >= coalesce(gpusql_ago(:since), '')
UNION ALL
SELECT gpusql_fail('the file has no snapshot of ' || coalesce(:host, 'these tables')), NULL, NULL, NULL, NULL, NULL
WHERE NOT EXISTS (SELECT 1 FROM recorded)
ORDER BY 1, 2, 3, 4;
