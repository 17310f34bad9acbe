-- metric: gpu_user_memory_bytes
-- help: GPU memory that each user holds.
SELECT user_name, sum(used_memory_bytes) AS value FROM gpu_processes GROUP BY 1;

-- metric: gpu_job_gpus
-- help: GPUs that each Slurm job is using.
SELECT slurm_job_id, count(DISTINCT gpu_uuid) AS value FROM gpu_processes WHERE slurm_job_id IS NOT NULL GROUP BY 1;
