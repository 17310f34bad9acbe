-- What each GPU really achieves, and what holds it back
-- topic: What it is doing
-- tensor_pct is the share of the tensor cores' capacity that is occupied, and bf16_tflops_at_most is the most that
-- this can come to in BF16 or FP16. Those and memory_gb_s need the counters, which GPUs have from Hopper on.
.bars on
SELECT a.gpu_index AS gpu,
  CAST(round(a.busy_percent) AS INTEGER) AS busy_pct,
  round(a.tensor_peak_percent, 1) AS tensor_pct,
  CAST(round(a.tensor_peak_percent / 100 * coalesce(s.bf16_tflops, s.fp16_tflops)) AS INTEGER) AS bf16_tflops_at_most,
  CAST(round(a.memory_gb_s) AS INTEGER) AS memory_gb_s,
  CAST(round(a.average_power_watts) AS INTEGER) AS watts,
  a.limited_by,
  -- Work on other units than the tensor cores may reach the power limit and still have a better remedy.
  CASE iif(a.throttled_percent >= 50 AND a.busy_percent >= 50 AND (coalesce(a.limited_by, 'mixed') IN ('tensor', 'mixed')
    OR a.busy_percent >= 90 AND a.average_power_watts < 0.8 * g.power_limit_watts), 'clock', a.limited_by)
    WHEN 'clock' THEN 'power or heat lowers the clock'
    WHEN 'idle' THEN 'nothing runs'
    WHEN 'host' THEN 'it waits for the CPU or for data'
    WHEN 'small_kernels' THEN 'kernels fill little of it'
    WHEN 'tensor' THEN 'the tensor cores are busiest'
    WHEN 'fp64' THEN 'the FP64 units are well used'
    WHEN 'fp32' THEN 'TF32 or BF16 may be faster'
    WHEN 'fp16' THEN 'FP16 runs without tensor cores'
    WHEN 'memory' THEN 'it waits for its own memory'
    WHEN 'pcie' THEN 'copies fill its PCIe link'
    WHEN 'nvlink' THEN 'traffic fills its NVLinks'
    WHEN 'compute' THEN 'it computes at high power'
    WHEN 'mixed' THEN 'no one unit is the limit'
    ELSE CASE WHEN g.mig_mode THEN 'MIG hides what its slices do'
      WHEN a.basis = 'utilization' THEN 'it tells too little to say why' ELSE 'its counters cannot be read' END
  END AS meaning
FROM gpusql_gpu_activity AS a
JOIN gpusql_gpus AS g USING (gpu_index)
LEFT JOIN gpusql_gpu_specs AS s USING (name)
ORDER BY a.gpu_index;
