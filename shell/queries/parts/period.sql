-- include runs
, listed AS (
  SELECT id, series, host, at, error, run_gpus
  FROM named CROSS JOIN snapshot_tables ON snapshot_id = id AND table_name = 'gpu_metrics'
  WHERE :run IS NULL OR CAST(:run AS TEXT) IN (series, series || ' #1', run)
),
-- include beats
samples AS MATERIALIZED (
  -- A part is one series on one host. Of a run, only the GPUs that it used count.
  SELECT id, part, series, host, t, at, silent, ntile(5) OVER p AS fifth,
    iif(t > min(t) OVER p, coalesce(seconds, 0.001), 0.001) AS w,
    min(t) OVER p AS began, max(t) OVER p AS ended, max(silent) OVER p AS broken,
    iif(series = '', NULL, coalesce(last_value(run_gpus) OVER p, '')) AS uuids
  FROM beats WHERE inside AND missed IS NULL
  WINDOW p AS (PARTITION BY part ORDER BY t, id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
  ORDER BY t, id -- which is how the rows lie in the file
), parts AS MATERIALIZED (
  SELECT DISTINCT part, series, host, began, ended, broken, uuids FROM samples
)
