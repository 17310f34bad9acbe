-- traces has a row for each traced run and host. records is what its end counted, or NULL while it has no end, and
-- kept is how many the file has. A run is silent once it has recorded nothing for ten seconds.
, traces AS MATERIALIZED (
  SELECT series, host, run_started_at, json_group_array(json(value)) FILTER (WHERE value NOT NULL) AS gaps,
    run_ended < strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-10 seconds') AS silent,
    max(iif(table_name = 'gpu_traces', (SELECT records FROM gpu_traces WHERE snapshot_id = s.snapshot_id), NULL)) AS records,
    sum(iif(table_name = 'gpu_kernel_times' AND coalesce(key, 0) = 0,
      (SELECT count(*) FROM gpu_kernel_times WHERE snapshot_id = s.snapshot_id), 0)) AS kept
  FROM snapshots AS s JOIN runs USING (run, host, run_started_at) JOIN snapshot_tables USING (snapshot_id)
  LEFT JOIN json_each(gaps)
  WHERE table_name IN ('gpu_kernel_times', 'gpu_traces') AND (:host IS NULL OR host = CAST(:host AS TEXT) COLLATE NOCASE)
    AND (:run IS NULL OR CAST(:run AS TEXT) IN (series, series || ' #1', run))
    AND run_ended >= coalesce(gpusql_parse_time(:since), '') AND run_started_at <= coalesce(gpusql_parse_time(:until), 'z')
  GROUP BY series, host
)
