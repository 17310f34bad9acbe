-- Who is using which GPU, and from which job or container
SELECT gpu_index AS gpu, pid, user_name AS user, format_bytes(used_memory_bytes) AS memory,
  coalesce('job ' || slurm_job_id, 'pod ' || substr(pod_uid, 1, 8), substr(container_id, 1, 12), '') AS origin,
  coalesce(command, name) AS command
FROM gpusql_gpu_processes
ORDER BY gpu_index, used_memory_bytes DESC, pid;
