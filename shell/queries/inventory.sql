-- With --db over a snapshot file: hosts and GPUs, by model and driver
-- topic: History and faults
-- Each host counts by its newest snapshot of gpus, and each GPU once, under the name that it was last seen by.
-- note says why a row has no model or no driver, or is out of date, and names its first hosts.
-- include newest
, cards AS (
  SELECT n.host, g.name, d.driver_version, g.gpu_index, g.total_memory_bytes,
    row_number() OVER (PARTITION BY g.gpu_uuid ORDER BY n.taken_at DESC, n.host) > 1 AND g.gpu_uuid NOT NULL AS again, CASE
    WHEN n.snapshot_id IS NULL THEN 'gpus was not recorded'
    WHEN n.silence NOT NULL THEN iif(g.gpu_index IS NULL, 'nothing answered', 'the snapshot is out of date, as nothing answered')
    WHEN n.error NOT NULL THEN iif(n.stale, 'the snapshot is out of date, and the driver failed', 'the driver failed')
    WHEN g.gpu_index IS NULL THEN 'the driver shows no GPU'
    WHEN g.name IS NULL THEN 'a GPU with the status ' || g.status || ' did not tell its model'
    WHEN d.snapshot_id IS NULL THEN 'gpu_driver was not recorded'
    WHEN d.driver_version IS NULL THEN 'the driver did not tell its version'
    WHEN n.stale THEN 'the snapshot is out of date'
  END AS why
  FROM newest AS n
  LEFT JOIN gpus AS g USING (snapshot_id)
  LEFT JOIN gpu_driver AS d USING (snapshot_id)
)
SELECT name AS model, driver_version, count(DISTINCT host) AS hosts, count(gpu_index) AS gpus,
  gpusql_format_bytes(sum(total_memory_bytes)) AS memory,
  coalesce(why || ' on ' || iif(length(group_concat(DISTINCT host)) > 60,
    substr(group_concat(DISTINCT host), 1, 60) || '…', group_concat(DISTINCT host)), '') AS note
FROM cards
WHERE NOT again
GROUP BY 1, 2, why
ORDER BY 4 DESC, 1, 2;
