-- The lower panel of top: the processes, the busiest first
.bars on
SELECT gpu_index AS gpu, pid, user_name AS user, utilization_percent AS busy_pct,
  gpusql_format_bytes(used_memory_bytes) AS memory,
  coalesce('job ' || slurm_job_id, 'job ' || slurm_sluid, 'pod ' || pod_namespace || '/' || pod_name,
    'pod ' || substr(pod_uid, 1, 8), substr(container_id, 1, 12), '') AS origin,
  coalesce(command, name) AS command
FROM gpusql_gpu_processes
ORDER BY coalesce(utilization_percent, 0) / 25 DESC, gpu_index, used_memory_bytes DESC, pid;
