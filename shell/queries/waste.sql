-- With --db over a snapshot file: GPU-hours held but idle, by user and job (parameters since, until and idle_below)
-- topic: History and faults
-- A GPU is idle while its utilization is under idle_below percent, or while gpu_activity shows that it achieves nothing.
-- Those who share one share its hours equally. unknown_gpu_hours are those without a utilization, which idle_pct leaves out.
-- since and until are times, or durations such as 24h for that long ago.
-- A snapshot stands for the time until its host's next, unless there was a silence, which has a row of its own.
.param default since
.param default until
.param default idle_below 5
WITH whole AS MATERIALIZED (
  SELECT s.snapshot_id AS id, host, taken_at AS at, run || run_started_at AS run, coalesce(m.error, p.error) AS error,
    p.gaps AS unlisted
  FROM snapshots AS s CROSS JOIN snapshot_tables AS m ON m.snapshot_id = s.snapshot_id AND m.table_name = 'gpu_metrics'
  CROSS JOIN snapshot_tables AS p ON p.snapshot_id = s.snapshot_id AND p.table_name = 'gpu_processes'
), machines AS MATERIALIZED (
  -- Two names with the same GPU are one machine.
  SELECT host, min(gpu_uuid) AS machine, count(*) AS gpus
  FROM (SELECT host, id, max(at) FROM whole WHERE error IS NULL GROUP BY host)
  CROSS JOIN gpu_metrics ON snapshot_id = id GROUP BY host
), names AS MATERIALIZED (
  SELECT host, gpus, min(host) OVER (PARTITION BY coalesce(machine, host)) AS name FROM machines
), placed AS MATERIALIZED (
  SELECT id, coalesce(name, host) AS host, at, run, error FROM whole LEFT JOIN names USING (host)
), watched AS MATERIALIZED (
  SELECT host, min(at) AS first, max(at) AS last FROM placed WHERE run IS NULL GROUP BY host
), runs AS MATERIALIZED (
  -- Each sample of a run has all of the host's processes, so runs that overlap there are one series.
  SELECT host, run, sum(fresh) OVER (ORDER BY host, began) AS series FROM (
    SELECT host, run, min(at) AS began, coalesce(min(at) > max(max(at)) OVER (PARTITION BY host ORDER BY min(at)
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 1) AS fresh
    FROM placed WHERE run NOT NULL GROUP BY host, run)
), listed AS (
  -- Amid a host's ordinary snapshots, the dense samples of a run would make each of their intervals seem a silence.
  SELECT id, coalesce(series, '') AS series, host, at, error
  FROM placed LEFT JOIN runs USING (host, run) LEFT JOIN watched USING (host)
  WHERE run IS NULL OR NOT coalesce(at BETWEEN first AND last, 0)
), horizon AS (
  SELECT '' AS series, max(last) AS at FROM watched
),
-- include beats
-- include silences
holders AS (
  SELECT DISTINCT previous AS id, seconds, gpu_index, user_name, coalesce('job ' || slurm_job_id, 'job ' || slurm_sluid,
    'pod ' || pod_namespace || '/' || pod_name, 'pod ' || substr(pod_uid, 1, 8), substr(container_id, 1, 12),
    iif(pid IS NULL, '(hidden processes)', '')) AS job
  FROM beats CROSS JOIN gpu_processes ON snapshot_id = previous WHERE seconds NOT NULL AND type IS NOT 'graphics'
  UNION ALL
  SELECT DISTINCT previous, seconds, value ->> 'index', NULL, '(processes could not be read)'
  FROM beats JOIN whole ON whole.id = previous, json_each(unlisted) WHERE seconds NOT NULL AND value ->> 'column' IS NULL
), shares AS (
  SELECT user_name, job, seconds / 3600 / count(*) OVER (PARTITION BY id, h.gpu_index) AS hours,
    m.utilization_percent < CAST(:idle_below AS REAL) OR EXISTS (
      SELECT 1 FROM gpu_activity AS a WHERE a.snapshot_id = id AND a.gpu_index = h.gpu_index AND
-- include stuck
    ) AS idle
  FROM holders AS h CROSS JOIN gpu_metrics AS m ON m.snapshot_id = id AND m.gpu_index = h.gpu_index
  UNION ALL
  -- A host's last snapshot stands for a time that is not known.
  SELECT NULL, iif(gpus, '(the driver failed)', '(the driver failed, and never told its GPUs)'),
    next.seconds / 3600 * gpus, NULL
  FROM whole JOIN beats AS failed USING (id) LEFT JOIN beats AS next ON next.previous = whole.id
  LEFT JOIN names ON names.host = whole.host WHERE whole.error NOT NULL AND failed.inside AND failed.missed IS NULL
)
SELECT user_name AS user, job, round(sum(idle * hours), 3) AS idle_gpu_hours, round(sum(hours), 3) AS held_gpu_hours,
  round(100 * sum(idle * hours) / sum(hours) FILTER (WHERE idle NOT NULL), 1) AS idle_pct,
  round(sum(hours * (idle IS NULL)), 3) AS unknown_gpu_hours
FROM shares
GROUP BY 1, 2
UNION ALL
SELECT NULL, format('(silent: %s)', iif(count(*) > 8, count(*) || ' hosts, which timeline names', group_concat(host, ', '))),
  NULL, NULL, NULL, round(sum(lasted * gpus) / 3600, 3)
FROM (SELECT host, sum(lasted) AS lasted FROM silences GROUP BY host) LEFT JOIN names USING (host)
GROUP BY gpus IS NULL
UNION ALL
SELECT gpusql_fail('waste needs two or more snapshots of a host, each with gpu_metrics and gpu_processes'),
  NULL, NULL, NULL, NULL, NULL
WHERE NOT EXISTS (SELECT 1 FROM beats WHERE seconds NOT NULL AND missed_before IS NULL)
UNION ALL
SELECT gpusql_fail('idle_below must be a number'), NULL, NULL, NULL, NULL, NULL
WHERE CAST(:idle_below AS REAL) <> :idle_below
ORDER BY 3 DESC, 4 DESC, 1, 2;
