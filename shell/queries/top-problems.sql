-- The middle panel of top: the health problems, errors first
SELECT severity, gpu_index AS gpu, message FROM gpusql_gpu_health ORDER BY severity, gpu_index, rule;
