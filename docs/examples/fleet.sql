-- Hosts and GPUs by model and driver, from each host's newest snapshot. It runs as it is in DuckDB and in Spark.
SELECT g.name, d.driver_version, count(DISTINCT g.host) AS hosts, count(*) AS gpus
FROM gpus AS g
JOIN gpu_driver AS d ON d.snapshot_uuid = g.snapshot_uuid
JOIN (SELECT host, max(taken_at) AS taken_at FROM gpus GROUP BY host) AS newest ON newest.host = g.host AND newest.taken_at = g.taken_at
GROUP BY g.name, d.driver_version
ORDER BY g.name, d.driver_version
