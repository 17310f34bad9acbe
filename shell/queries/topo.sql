-- How the GPUs are connected, as in nvidia-smi topo -m
-- The first row heads the columns of the matrix.
SELECT '' AS gpu, rtrim(group_concat(format('%-5d', gpu_index), '' ORDER BY gpu_index)) AS links, '' AS cpus, '' AS numa
FROM gpusql_gpus
HAVING count(*) > 0
UNION ALL
SELECT a.gpu_index,
  rtrim(group_concat(format('%-5s', iif(a.gpu_index = b.gpu_index, 'X', coalesce(t.link, '?'))), '' ORDER BY b.gpu_index)),
  a.cpu_list, a.numa_node
FROM gpusql_gpus AS a
CROSS JOIN gpusql_gpus AS b
LEFT JOIN gpusql_gpu_topology AS t ON t.gpu_index = a.gpu_index AND t.peer_gpu_index = b.gpu_index
GROUP BY a.gpu_index;
