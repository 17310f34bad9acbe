-- With --db over a snapshot file: the findings of gpusql report, the gravest first
-- SQLite lets a statement name 1,000 tables, and counts all those behind figures or samples at each mention of them.
-- include period
-- include figures
-- include traces
, stuck AS (
  SELECT id, part, gpu_uuid, t, at, w FROM samples CROSS JOIN gpu_activity ON snapshot_id = id WHERE
-- include stuck
), spells AS (
  SELECT part, gpu_uuid, min(at) AS at, sum(w) AS lasted, max(t) AS until, count(*) AS looks
  FROM (SELECT *, sum(fresh) OVER (PARTITION BY part, gpu_uuid ORDER BY t) AS spell
    FROM (SELECT *, coalesce(t - lag(t) OVER (PARTITION BY part, gpu_uuid ORDER BY t) > 1.5 * w, 1) AS fresh FROM stuck))
  GROUP BY part, gpu_uuid, spell
), compared AS (
  -- A GPU's like are those of its model in its run, or without a run those on its host that have the same limit.
  SELECT *, (total(clock) OVER w - clock) / (count(clock) OVER w - 1) AS like_clock,
    (total(tensor) OVER w - tensor) / (count(tensor) OVER w - 1) AS like_tensor,
    (total(busy) OVER w - busy) / (count(busy) OVER w - 1) AS like_busy,
    max(power_limit_watts) OVER w AS like_limit, max(lanes) OVER w AS like_lanes
  FROM figures WHERE series <> '' OR coalesce(limited_by, '') NOT IN ('idle', 'host')
  WINDOW w AS (PARTITION BY series, name, iif(series = '', host || ' ' || coalesce(limited_by, ''), ''))
), logs AS (
  -- The first snapshot after the end may tell of a fault before it.
  SELECT part, id, at, t FROM samples
  UNION ALL
  SELECT part, id, min(at), NULL FROM named JOIN parts USING (series, host)
  CROSS JOIN snapshot_tables ON snapshot_id = id AND table_name = 'gpu_events' AND error IS NULL
  WHERE :until NOT NULL AND at > gpusql_parse_time(:until) GROUP BY part
), logged AS (
  SELECT part, gpu_index, gpu_uuid, kind, xid, coalesce(occurred_at, min(at)) AS at, min(t) AS seen,
    coalesce(max(occurrences), 1) AS times,
    round((julianday(occurred_at) - 2440587.5) * 86400, 3) AS occurred
  FROM logs CROSS JOIN gpu_events ON snapshot_id = id WHERE t NOT NULL OR occurred_at <= gpusql_parse_time(:until)
  GROUP BY part, log_stamp, message
), horizon AS (
  SELECT '' AS series, max(taken_at) AS at FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE run IS NULL AND table_name = 'gpu_metrics'
  UNION ALL
  SELECT series, max(run_ended) FROM runs GROUP BY series
),
-- include silences
troubles AS (
  SELECT part, table_name, at, t.error, t.gaps FROM samples CROSS JOIN snapshot_tables AS t ON snapshot_id = id
  WHERE table_name IN ('gpu_metrics', 'gpu_activity', 'gpu_events') AND coalesce(t.error, t.gaps) NOT NULL
), found (part, gravity, gpu, finding, at, message) AS (
  SELECT part, 1, gpu, 'hang', min(at), format('It was busy but achieved nothing for %s%s: a kernel spins, as when a job '
    || 'hangs in a collective.', gpusql_format_duration(sum(lasted)), iif(max(until) = ended, ', to the end', ''))
  FROM spells JOIN used USING (part, gpu_uuid)
  WHERE looks > 2 AND lasted >= min(60, max(seconds / 4, 2)) GROUP BY part, gpu_uuid
  UNION ALL
  SELECT part, 1, gpu, 'hang', strftime('%Y-%m-%dT%H:%M:%fZ', worked_until, 'unixepoch'),
    format('It ran nothing for the last %s of the run.', gpusql_format_duration(ended - worked_until))
  FROM figures WHERE series <> '' AND min(idle, ended - worked_until) >= min(300, max(seconds / 4, 10))
  UNION ALL
  SELECT part, 1, gpu_index, 'xid', min(at), iif(kind = 'xid', 'Xid ' || xid, kind || coalesce(' ' || xid, ''))
    || iif(sum(times) > 1, format(' was logged %d times.', sum(times)), ' was logged.')
    || coalesce(' ' || (SELECT description FROM gpusql_gpu_xid_codes AS c WHERE kind = 'xid' AND c.xid = logged.xid), '')
  FROM logged JOIN parts USING (part)
  WHERE coalesce(occurred >= began, seen > (SELECT min(t) FROM samples AS b CROSS JOIN snapshot_tables AS t
      ON snapshot_id = id AND table_name = 'gpu_events' AND t.error IS NULL WHERE b.part = logged.part))
    AND coalesce(instr(nullif(uuids, ''), gpu_uuid), 1)
  GROUP BY part, gpu_index, kind, xid
  UNION ALL
  SELECT part, iif(severity = 'error', 1, 3), max(gpu_index), 'health', min(at), format('%s %s: %s.', upper(substr(severity, 1, 1))
    || substr(severity, 2), rule, message)
  FROM samples CROSS JOIN gpu_health ON snapshot_id = id
  WHERE rule NOT IN ('xid', 'sxid', 'thermal_slowdown') AND coalesce(instr(uuids, gpu_uuid), 1)
  GROUP BY part, coalesce(gpu_uuid, gpu_index), rule, severity
  UNION ALL
  SELECT part, 2, gpu, 'lag', NULL, 'It lags behind comparable GPUs: ' || iif(tensor < 0.9 * like_tensor,
      format('it occupied %.0f%% of the tensor cores, and they %.0f%%. ', tensor, like_tensor), '')
    || iif(clock < 0.93 * like_clock, format('%s clock at work was %.0f MHz, and theirs %.0f. ',
      iif(tensor < 0.9 * like_tensor, 'Its', 'its'), clock, like_clock), '')
    || CASE
      WHEN hot > seconds / 100 THEN format('Heat or the hardware slowed it, at up to %d °C: check its cooling.', hottest)
      WHEN power_limit_watts < like_limit THEN
        format('Its power limit is %.0f W, and theirs %.0f.', power_limit_watts, like_limit)
      WHEN clock < 0.93 * like_clock THEN
        iif(capped > seconds / 5, 'It reaches its power limit at a lower clock.', 'The driver names no reason for that.')
      WHEN lanes < like_lanes THEN format('Its PCIe link has %d lanes, and theirs %d.', lanes, like_lanes)
      WHEN busy < like_busy - 5 THEN
        format('It was busy for %.0f%% of the time, and they for %.0f%%, so it waits longer for its work.', busy, like_busy)
      ELSE 'It is as busy and as fast, so its work is of another kind.' END
  FROM compared WHERE clock < 0.93 * like_clock OR tensor < 0.9 * like_tensor AND like_tensor >= 5
  UNION ALL
  -- The first fifth of the samples is for starting up. Jobs that follow each other are no leak.
  SELECT part, 2, gpu, 'memory', NULL, format('Its memory keeps growing, from %s to %s of %s. At that rate it is full in %s.',
    gpusql_format_bytes(peak2), gpusql_format_bytes(peak5), gpusql_format_bytes(capacity),
    gpusql_format_duration((capacity - peak5) * (ended - t2) / (peak5 - peak2)))
  FROM used WHERE min(peak3 - peak2, peak4 - peak3, peak5 - peak4) > capacity / 500
    AND (series <> '' OR coalesce((SELECT max(a.pid = b.pid) FROM gpu_processes AS a, gpu_processes AS b
      WHERE (a.snapshot_id, a.gpu_uuid, b.snapshot_id, b.gpu_uuid) = (middle_id, used.gpu_uuid, last_id, used.gpu_uuid)), 1))
  UNION ALL
  SELECT part, 2, gpu, 'throttling', hot_at, format('Heat or the hardware held its clock down for %s, at up to %d °C.',
    gpusql_format_duration(hot), hottest)
  FROM used WHERE hot > 0.01
  UNION ALL
  SELECT part, iif(went < ended, 1, 3), gpu, iif(went < ended, 'gone', 'new'),
    strftime('%Y-%m-%dT%H:%M:%fZ', iif(went < ended, went, first_seen), 'unixepoch'),
    format(iif(went < ended, '%s was not seen again, though its host went on.', '%s was not seen before.'), gpu_uuid)
  FROM used WHERE went < ended OR first_seen > began
  UNION ALL
  SELECT part, 3, NULL, 'renumbered', NULL, 'Some GPUs have changed their numbers, and have the higher one here: '
    || group_concat(format('%d was also %d', gpu, lowest_gpu), ', ') || '.'
  FROM (SELECT * FROM used WHERE lowest_gpu < gpu ORDER BY gpu) GROUP BY part
  UNION ALL
  SELECT part, iif(table_name = 'gpu_events', 5, 3), NULL, 'unread', min(at),
    format('%s failed in %d of the snapshots: %s', table_name, count(*), error)
  FROM troubles WHERE error NOT NULL GROUP BY part, table_name
  UNION ALL
  SELECT part, 3, nullif(value ->> 'index', -1), 'unread', min(at), format('Its figures leave out what could not be read in %d '
    || 'of the snapshots: %s.', count(DISTINCT at), value ->> 'reason')
  FROM troubles JOIN parts USING (part), json_each(gaps)
  WHERE coalesce(instr(uuids, value ->> 'gpu_uuid'), 1) GROUP BY part, 3
  UNION ALL
  SELECT part, 3, NULL, 'twin', NULL, format('It shows GPUs of %s, so the total counts them once.', min(other))
  FROM (SELECT part, host, min(host) OVER (PARTITION BY series, gpu_uuid) AS other FROM used)
  WHERE other <> host GROUP BY part
  UNION ALL
  SELECT part, 3, NULL, 'unused', strftime('%Y-%m-%dT%H:%M:%fZ', began, 'unixepoch'), 'The run was not seen on any GPU.'
  FROM parts WHERE uuids = ''
  UNION ALL
  SELECT part, iif(limited_by = 'small_kernels', 4.5, 4), group_concat(gpu), 'limit', NULL, CASE limited_by
    WHEN 'host' THEN format('The GPU waits for the CPU or for data. Kernels ran for only %.0f%% of the time in which it had '
      || 'work, so look at the data loader, and at calls that synchronize.', sum(work) / sum(working + pauses))
    WHEN 'small_kernels' THEN 'Its kernels are too small to fill it. Try a larger batch, or fuse them.'
    WHEN 'tensor' THEN format('The tensor cores are the limit, as they should be. Kernels ran for %.0f%% of the time in '
      || 'which it had work.', sum(work) / sum(working + pauses))
    WHEN 'compute' THEN 'Arithmetic is the limit: it draws the power of a GPU at full work.'
    WHEN 'memory' THEN 'The GPU waits for its own memory. Fused kernels or smaller types would move less.'
    WHEN 'fp32' THEN 'The FP32 units are the limit. TF32 or BF16 may be faster.'
    WHEN 'fp16' THEN 'FP16 work runs without the tensor cores.'
    WHEN 'fp64' THEN 'The FP64 units are the limit.'
    WHEN 'pcie' THEN 'Copies fill its PCIe link.'
    WHEN 'nvlink' THEN 'Traffic fills its NVLinks.'
    WHEN 'idle' THEN 'It was held, but ran nothing.'
    WHEN 'mixed' THEN 'It is full of work, and no one unit is the limit.'
    ELSE 'The GPU tells too little to say what holds it back.' END
  FROM figures WHERE series <> '' AND coalesce(limited_by, busy) NOT NULL OR limited_by IN ('host', 'small_kernels')
  GROUP BY part, limited_by
  UNION ALL
  SELECT part, 5, group_concat(gpu), 'power', NULL, format('The power limit held the clock down for %.0f%% of the time, which '
    || 'is usual at full load.', 100 * sum(capped) / sum(seconds))
  FROM figures WHERE capped > seconds / 5 AND limited_by IS NOT 'host' GROUP BY part
  UNION ALL
  SELECT min(part), 5, NULL, 'unseen', NULL, format('%s was not recorded%s, so %s would not be seen.', name,
    iif(count(*) > 1, format(' on %d hosts, such as this one', count(*)), ''), shows)
  FROM parts, (SELECT 'gpu_activity' AS name, 'a hang or a limit' AS shows UNION ALL SELECT 'gpu_events', 'an Xid')
  WHERE (part, name) NOT IN (SELECT DISTINCT part, table_name FROM samples CROSS JOIN snapshot_tables ON snapshot_id = id)
  GROUP BY series, name
)
SELECT nullif(series, '') AS run, host, gpu, finding, at, message FROM (
  -- A kernel that spins is a small one too, but the advice for those would mislead.
  SELECT series, gravity, host, gpu, at, finding, message
  FROM (SELECT *, max(finding = 'hang') OVER (PARTITION BY part) AS hung FROM found) JOIN parts USING (part)
  WHERE NOT (hung AND gravity = 4.5)
  UNION ALL
  SELECT series, 3 - open, host, NULL, iif(open, began_at, max(min(began_at), since)), 'silence', CASE
    WHEN NOT open THEN 'Nothing was recorded for ' || gpusql_format_duration(sum(lasted))
      || iif(count(*) > 1, format(', in %d silences', count(*)), '')
    WHEN lasted < length THEN 'It has been silent since before this period'
    WHEN lasted > 0 THEN 'It has been silent for the last ' || gpusql_format_duration(lasted)
    ELSE 'Nothing was recorded' END || coalesce(', because ' || max(cause), '.')
  FROM silences, bounds GROUP BY part, open
  ORDER BY 1, 2, 3, 4, 5 LIMIT -1)
UNION ALL
SELECT DISTINCT series, host, NULL, 'unread', NULL, 'The trace is not whole: ' || (value ->> 'reason') || '.'
FROM traces, json_each(gaps)
UNION ALL
SELECT series, host, NULL, 'unread', NULL, CASE
  WHEN records NOT NULL THEN format('The trace is not whole: %d of its %d records are not in this file.', records - kept, records)
  WHEN silent THEN 'The trace is not whole: it has no end, as when the disk was full, the recorder was killed or the machine went down.'
  ELSE 'The trace has no end yet, so it is not whole.' END
FROM traces WHERE records IS NULL OR records > kept
UNION ALL
SELECT DISTINCT series, host, NULL, 'window', NULL, format('The trace is of a window, from %s into the run%s.',
  gpusql_format_duration(after_ns / 1e9), iif(for_ns, ' and for up to ' || gpusql_format_duration(for_ns / 1e9), ' to its end'))
FROM gpu_traces CROSS JOIN named ON snapshot_id = id
WHERE (after_ns OR for_ns) AND (series, host) IN (SELECT series, host FROM traces)
UNION ALL
SELECT gpusql_fail('no snapshot with gpu_metrics has been recorded for that run, host and time'), NULL, NULL, NULL, NULL, NULL WHERE NOT EXISTS (SELECT 1 FROM beats WHERE inside);
