-- UUIDs of free devices, for CUDA_VISIBLE_DEVICES (parameters count and min_free_gib)
-- It chooses among the devices that CUDA shows the caller, passes over those with a
-- health error, and fails if there are too few. It reserves nothing.
-- Without min_free_gib, free means no compute process and 90% of memory unused.
-- With it, any device that has that much free will do, unused ones first.
.param default count 1
.param default min_free_gib
WITH candidates AS (
  SELECT d.uuid, d.ordinal, d.free_memory_bytes, d.total_memory_bytes, g.compute_mode,
    EXISTS (SELECT 1 FROM gpusql_gpu_processes AS p WHERE coalesce(p.mig_uuid, p.gpu_uuid) = d.uuid AND p.type <> 'graphics')
      OR gpusql_gpu_unread('gpu_processes', g.gpu_index) IS NOT NULL AS busy
  FROM gpusql_devices AS d
  JOIN gpusql_gpus AS g USING (gpu_uuid)
  WHERE g.compute_mode IS NOT 'prohibited'
    AND NOT EXISTS (SELECT 1 FROM gpusql_gpu_health AS h
      WHERE h.severity = 'error' AND (h.gpu_index = g.gpu_index OR h.rule = 'sxid'))
), free AS (
  SELECT uuid, row_number() OVER (ORDER BY busy, free_memory_bytes DESC, ordinal) AS rank
  FROM candidates
  WHERE CASE
    WHEN :min_free_gib IS NULL THEN NOT busy AND free_memory_bytes >= 0.9 * total_memory_bytes
    ELSE free_memory_bytes >= :min_free_gib * 1073741824 AND NOT (busy AND compute_mode IS 'exclusive_process')
  END
)
SELECT CASE
  WHEN typeof(:count) <> 'integer' OR :count < 1 THEN fail('count must be a whole number from 1 up')
  WHEN CAST(:min_free_gib AS REAL) <> :min_free_gib THEN fail('min_free_gib must be a number')
  WHEN count(*) < :count AND EXISTS (SELECT 1 FROM candidates WHERE free_memory_bytes IS NULL)
    THEN fail(format('too few free GPUs: %d wanted, %d found; NVML does not tell the free memory of some', :count, count(*)))
  WHEN count(*) < :count THEN fail(format('too few free GPUs: %d wanted, %d found', :count, count(*)))
  ELSE group_concat(uuid, ',' ORDER BY rank) FILTER (WHERE rank <= :count)
END AS cuda_visible_devices
FROM free;
