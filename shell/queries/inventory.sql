-- With --db over a snapshot file: hosts and GPUs, by model and driver
-- Each host counts by its newest snapshot of gpus. One where that failed shows with no model.
WITH newest AS (
  SELECT snapshot_id, host, max(taken_at)
  FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE table_name = 'gpus'
  GROUP BY host
  UNION ALL
  SELECT fail('no snapshot in this file recorded gpus'), NULL, NULL
  WHERE NOT EXISTS (SELECT 1 FROM snapshot_tables WHERE table_name = 'gpus')
)
SELECT g.name AS model, d.driver_version, count(DISTINCT n.host) AS hosts, count(g.gpu_index) AS gpus,
  format_bytes(sum(g.total_memory_bytes)) AS memory
FROM newest AS n
LEFT JOIN gpus AS g USING (snapshot_id)
LEFT JOIN gpu_driver AS d USING (snapshot_id)
GROUP BY 1, 2
ORDER BY 4 DESC, 1, 2;
