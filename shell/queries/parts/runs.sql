-- run and host pick one of each. since and until are times, or durations such as 24h for that long ago.
.param default run
.param default host
.param default since
.param default until
WITH spans AS (
  -- What began under one name while an earlier one of that name still ran is the same job, on another host.
  SELECT *, coalesce(run_started_at > max(ended) OVER (PARTITION BY run ORDER BY run_started_at, host
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 1) AS fresh
  FROM (SELECT run, host, run_started_at, max(taken_at) AS ended FROM snapshots WHERE run NOT NULL GROUP BY 1, 2, 3)
), runs AS MATERIALIZED (
  -- A second run of one name is NAME #2.
  SELECT run, host, run_started_at, ended AS run_ended,
    run || coalesce(' #' || nullif(dense_rank() OVER (PARTITION BY run ORDER BY job, turn), 1), '') AS series
  FROM (SELECT *, row_number() OVER (PARTITION BY run, job, host ORDER BY run_started_at) AS turn
    FROM (SELECT *, sum(fresh) OVER (PARTITION BY run ORDER BY run_started_at, host) AS job FROM spans))
), named AS (
  -- The snapshots of no run are one series, with an empty name.
  SELECT snapshot_id AS id, host, taken_at AS at, run, run_gpus, coalesce(series, '') AS series
  FROM snapshots LEFT JOIN runs USING (run, host, run_started_at)
  WHERE :host IS NULL OR host = CAST(:host AS TEXT) COLLATE NOCASE
)
