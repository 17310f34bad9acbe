-- With --db over a snapshot file: what changed on each host, its Xids and its silences (parameters host, since and until)
-- topic: History and faults
-- host picks one host. since and until are times, or durations such as 24h for that long ago.
-- A change, or an Xid that the log does not date, has the time of the first snapshot that shows it.
-- A value that could not be read is no change.
-- A host also has a row for each table that was never recorded or is no longer, since its changes cannot be seen.
.param default host
.param default since
.param default until
WITH recorded AS MATERIALIZED (
  SELECT snapshot_id AS id, host, taken_at, run, table_name, error, gaps
  FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE (:host IS NULL OR host = CAST(:host AS TEXT) COLLATE NOCASE)
    AND table_name IN ('gpus', 'gpu_metrics', 'gpu_driver', 'gpu_health', 'gpu_events', 'gpu_processes')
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
  FROM recorded WHERE table_name = 'gpus' AND coalesce(error, '') NOT GLOB 'the host gave no answer*'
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
), listed AS (
  SELECT snapshot_id AS id, coalesce(run || run_started_at, '') AS series, host, taken_at AS at,
    (SELECT error FROM snapshot_tables AS t WHERE t.snapshot_id = snapshots.snapshot_id) AS error
  FROM snapshots WHERE :host IS NULL OR host = CAST(:host AS TEXT) COLLATE NOCASE
), horizon AS (
  SELECT '' AS series, max(taken_at) AS at FROM snapshots WHERE run IS NULL
),
-- include beats
-- include silences
lists AS MATERIALIZED (
  SELECT host, taken_at, id, gaps, lag(id) OVER (PARTITION BY host ORDER BY taken_at) AS before
  FROM recorded WHERE table_name = 'gpu_processes' AND error IS NULL
)
SELECT * FROM (
  SELECT taken_at AS at, host, gpu, key AS what, old, value AS new FROM changes WHERE value <> old
  UNION ALL
  SELECT coalesce(occurred_at, min(taken_at)), host, gpu_index, kind || coalesce(' ' || xid, ''), NULL,
    message || iif(occurred_at IS NULL, ' (first seen at this time' || coalesce('; the log has ' || log_stamp, '') || ')', '')
  FROM recorded CROSS JOIN gpu_events ON snapshot_id = id WHERE table_name = 'gpu_events'
  GROUP BY host, log_stamp, message
  UNION ALL
  SELECT taken_at, host, gpu_index, 'process', pid || coalesce(' ' || name, '') || coalesce(' of ' || user_name, ''), 'gone'
  FROM lists CROSS JOIN gpu_processes AS p ON snapshot_id = before
  WHERE pid NOT NULL
    AND NOT EXISTS (SELECT 1 FROM gpu_processes WHERE snapshot_id = id AND pid = p.pid AND gpu_uuid IS p.gpu_uuid)
    AND NOT EXISTS (SELECT 1 FROM json_each(gaps) WHERE value ->> 'index' = p.gpu_index AND value ->> 'column' IS NULL)
  UNION ALL
  SELECT ended_at, host, NULL, 'silence', began_at, iif(open, 'nothing has been recorded', 'nothing was recorded')
    || iif(length > 0, ' for ' || gpusql_format_duration(length), '') || coalesce(', because ' || cause, '')
  FROM silences
) WHERE at BETWEEN (SELECT since FROM bounds) AND (SELECT until FROM bounds)
UNION ALL
SELECT max(taken_at), host, NULL, 'not recorded', NULL, value
FROM recorded, json_each('["gpus", "gpu_metrics", "gpu_health", "gpu_events", "gpu_processes"]')
GROUP BY host, value HAVING NOT max(table_name = value)
UNION ALL
SELECT last, host, NULL, 'not recorded', ended, table_name FROM (
  SELECT host, table_name, max(taken_at) AS ended, max(max(taken_at)) OVER (PARTITION BY host) AS last,
    (julianday(max(taken_at)) - julianday(min(taken_at))) / (count(*) - 1) AS days_apart
  FROM recorded WHERE run IS NULL GROUP BY host, table_name), bounds
WHERE julianday(min(last, until)) - julianday(ended) > max(2.5 * coalesce(days_apart, 0), 5 / 1440.0)
UNION ALL
SELECT gpusql_fail('the file has no snapshot of ' || coalesce(:host, 'these tables')), NULL, NULL, NULL, NULL, NULL
WHERE NOT EXISTS (SELECT 1 FROM recorded)
UNION ALL
SELECT gpusql_fail('nothing was recorded in that period: the snapshots are from ' || first || ' to ' || last),
  NULL, NULL, NULL, NULL, NULL
FROM (SELECT min(taken_at) AS first, max(taken_at) AS last FROM recorded), bounds
WHERE until < first OR since > last AND julianday(since) > julianday()
ORDER BY 1, 2, 3, 4;
