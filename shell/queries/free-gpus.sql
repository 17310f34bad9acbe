-- UUIDs of free devices, for CUDA_VISIBLE_DEVICES (parameters count and min_free_gib)
-- It chooses the best connected of the devices that are sound, idle, unclaimed and visible to the
-- caller, and fails if there are too few. It reserves nothing; gpusql exec --gpus does.
-- count is how many are wanted. With min_free_gib, any device that has that much free will do, idle ones first.
.param default count 1
.param default min_free_gib
WITH RECURSIVE visible AS MATERIALIZED (
  -- Only CUDA can say what a restriction leaves, so without one it is not started.
  SELECT CASE cuda_restriction WHEN 'none' THEN NULL
    ELSE (SELECT json_group_array(uuid) FROM gpusql_devices) END AS uuids
  FROM gpusql_gpu_driver
), sound AS MATERIALIZED (
  SELECT gpu_index, gpu_uuid, compute_mode, mig_mode,
    memory_numa_node NOT NULL OR name LIKE '%GH200%' AS caches_files
  FROM gpusql_gpus AS g
  WHERE status = 'ok' AND compute_mode IS NOT 'prohibited'
    AND NOT EXISTS (SELECT 1 FROM gpusql_gpu_health AS h
      WHERE h.severity = 'error' AND (h.gpu_index = g.gpu_index OR h.rule = 'sxid'))
), units AS MATERIALIZED (
  SELECT s.*, s.gpu_uuid AS uuid, claimed, utilization_percent, total_memory_bytes AS total, used_memory_bytes AS used,
    coalesce(free_memory_bytes, host_memory_available_bytes) AS free
  FROM sound AS s JOIN gpusql_gpu_metrics USING (gpu_index)
  WHERE mig_mode IS NOT 1
  UNION ALL
  SELECT s.*, mig_uuid, claimed, NULL, total_memory_bytes, used_memory_bytes, free_memory_bytes
  FROM sound AS s JOIN gpusql_mig_devices USING (gpu_index)
  WHERE mig_mode IS 1
), held AS MATERIALIZED (
  -- A desktop's compositor is listed for compute too, but holds less than any CUDA program does.
  SELECT coalesce(mig_uuid, gpu_uuid) AS uuid, sum(used_memory_bytes) AS bytes,
    max(type <> 'graphics' AND (type LIKE '%graphics%' AND used_memory_bytes < 256 * 1048576) IS NOT 1) AS computing
  FROM gpusql_gpu_processes
  GROUP BY 1
), candidates AS MATERIALIZED (
  SELECT uuid, gpu_index, compute_mode, iif(caches_files, total - coalesce(bytes, 0), free) AS free,
    computing IS 1 OR gpusql_gpu_unread('gpu_processes', gpu_index) NOT NULL
      -- A container hides processes, but not their work or their memory.
      -- Work without memory is that of a job just ended.
      OR (utilization_percent >= 20 AND coalesce(used >= 128 * 1048576, 1)) IS 1
      OR (NOT caches_files AND (used - coalesce(bytes, 0) > iif(utilization_percent IS NULL, 256, 2048) * 1048576
        OR free < 0.9 * total)) IS 1 AS busy
  FROM units LEFT JOIN held USING (uuid), visible
  WHERE claimed IS NOT 1 AND (uuids IS NULL OR uuid IN (SELECT value FROM json_each(uuids)))
), free AS MATERIALIZED (
  SELECT uuid, gpu_index, busy, row_number() OVER (ORDER BY busy, free >> 30 DESC, gpu_index, uuid) AS rank
  FROM candidates
  WHERE CASE
    WHEN :min_free_gib IS NULL THEN NOT busy AND free NOT NULL
    ELSE free >= :min_free_gib * 1073741824 AND NOT (busy AND compute_mode IS 'exclusive_process')
  END
), pairs AS MATERIALIZED (
  SELECT a.rank AS a, b.rank AS b, CASE WHEN a.gpu_index = b.gpu_index THEN 0 ELSE coalesce(
    (SELECT CASE link WHEN 'PIX' THEN 5 WHEN 'PXB' THEN 4 WHEN 'PHB' THEN 3 WHEN 'NODE' THEN 2 WHEN 'SYS' THEN 1
      ELSE 100 * nvlink_count END
     FROM gpusql_gpu_topology AS t WHERE t.gpu_index = a.gpu_index AND t.peer_gpu_index = b.gpu_index),
    0) END AS closeness
  FROM free AS a JOIN free AS b ON a.rank <> b.rank
  WHERE :count > 1 AND :count < (SELECT count(*) FROM free)
), groups (members, size) AS (
  -- From each of the first devices a group grows by whichever is closest to its members.
  SELECT json_array(rank), 1 FROM free WHERE rank <= 16 AND (SELECT min(closeness) < max(closeness) FROM pairs)
  UNION ALL
  SELECT json_insert(members, '$[#]', (
    SELECT b FROM pairs JOIN free ON rank = b
    WHERE a IN (SELECT value FROM json_each(members)) AND b NOT IN (SELECT value FROM json_each(members))
    GROUP BY b ORDER BY busy, sum(closeness) DESC, b
  )), size + 1
  FROM groups WHERE size < :count
), best AS MATERIALIZED (
  SELECT members,
    (SELECT sum(busy) FROM free WHERE rank IN (SELECT value FROM json_each(members))) AS busy,
    (SELECT sum(closeness) FROM pairs
     WHERE a IN (SELECT value FROM json_each(members)) AND b IN (SELECT value FROM json_each(members))) AS closeness
  FROM groups WHERE size = :count
  ORDER BY busy, closeness DESC, members ->> 0 LIMIT 1
)
SELECT CASE
  WHEN typeof(:count) <> 'integer' OR :count < 1 THEN gpusql_fail('count must be a whole number from 1 up')
  WHEN CAST(:min_free_gib AS REAL) <> :min_free_gib THEN gpusql_fail('min_free_gib must be a number')
  WHEN count(*) < :count THEN gpusql_fail(format('too few free GPUs: %d wanted, %d found%s', :count, count(*),
    iif(EXISTS (SELECT 1 FROM candidates WHERE free IS NULL), '; NVML does not tell the free memory of some', '')))
  ELSE (SELECT group_concat(uuid, ',') FROM (
    SELECT uuid FROM free LEFT JOIN best
    WHERE iif(members IS NULL, rank <= :count, rank IN (SELECT value FROM json_each(members)))
    ORDER BY rank LIMIT -1))
END AS cuda_visible_devices
FROM free;
