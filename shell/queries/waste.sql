-- With --db over a snapshot file: GPU-hours held but idle, by user and job (parameters since and idle_below)
-- A GPU is idle while its utilization is under idle_below percent. Those who share one share its hours equally.
-- unknown_gpu_hours are those without a utilization, which idle_pct leaves out.
-- since is how far to look back, such as 24h or 7d.
-- A snapshot stands for the time until its host's next, but for at most twice the usual time, since a recorder may
-- have been off.
.param default since
.param default idle_below 5
WITH beats AS MATERIALIZED (
  SELECT snapshot_id, host, taken_at,
    (julianday(lead(taken_at) OVER (PARTITION BY host ORDER BY taken_at)) - julianday(taken_at)) * 24 AS hours
  FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE table_name IN ('gpu_metrics', 'gpu_processes') AND error IS NULL
    AND taken_at >= coalesce(gpusql_ago(:since), '')
  GROUP BY snapshot_id HAVING count(*) = 2
), usual AS MATERIALIZED (
  SELECT host, hours FROM (
    SELECT host, hours, row_number() OVER (PARTITION BY host ORDER BY hours) AS place,
      count(*) OVER (PARTITION BY host) AS places
    FROM beats WHERE hours NOT NULL)
  WHERE place = (places + 1) / 2
), holders AS (
  -- A file of release 0.1 lacks the newer columns, whose names then find the NULLs outside.
  SELECT DISTINCT snapshot_id, gpu_index, user_name, coalesce('job ' || p.slurm_job_id,
    (SELECT (SELECT coalesce('job ' || slurm_sluid, 'pod ' || pod_namespace || '/' || pod_name) FROM gpu_processes
      WHERE rowid = p.rowid)
     FROM (SELECT NULL AS slurm_sluid, NULL AS pod_namespace, NULL AS pod_name)),
    'pod ' || substr(p.pod_uid, 1, 8), substr(p.container_id, 1, 12), '') AS job
  FROM gpu_processes AS p
  WHERE type <> 'graphics' AND snapshot_id IN (SELECT snapshot_id FROM beats)
  UNION
  SELECT b.snapshot_id, value ->> 'index', NULL, '(processes could not be read)'
  FROM beats AS b, json_each((
    SELECT (SELECT gaps FROM snapshot_tables WHERE snapshot_id = b.snapshot_id AND table_name = 'gpu_processes')
      FROM (SELECT NULL AS gaps)))
  WHERE value ->> 'column' IS NULL
), shares AS (
  SELECT user_name, job, m.utilization_percent < CAST(:idle_below AS REAL) AS idle,
    min(b.hours, 2 * u.hours) / count(*) OVER (PARTITION BY snapshot_id, gpu_index) AS hours
  FROM holders JOIN beats AS b USING (snapshot_id) JOIN usual AS u USING (host)
  JOIN gpu_metrics AS m USING (snapshot_id, gpu_index)
  WHERE b.hours NOT NULL
)
SELECT user_name AS user, job, round(sum(idle * hours), 3) AS idle_gpu_hours, round(sum(hours), 3) AS held_gpu_hours,
  round(100 * sum(idle * hours) / sum(hours) FILTER (WHERE idle NOT NULL), 1) AS idle_pct,
  round(total(hours) FILTER (WHERE idle IS NULL), 3) AS unknown_gpu_hours
FROM shares
GROUP BY 1, 2
UNION ALL
SELECT gpusql_fail('waste needs two or more snapshots of a host, each with gpu_metrics and gpu_processes'),
  NULL, NULL, NULL, NULL, NULL
WHERE NOT EXISTS (SELECT 1 FROM usual)
UNION ALL
SELECT gpusql_fail('idle_below must be a number'), NULL, NULL, NULL, NULL, NULL
WHERE CAST(:idle_below AS REAL) <> :idle_below
ORDER BY 3 DESC, 4 DESC, 1, 2;
