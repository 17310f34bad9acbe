-- How the GPUs are connected, as in nvidia-smi topo -m
-- topic: What a machine has
-- spread: links
-- NV18 is 18 NVLinks. The others go over PCIe, from near to far: PIX through one switch, PXB through several,
-- PHB through the CPU, NODE between its host bridges, and SYS between CPUs.
-- Each GPU has a column, which in the SQL of --show is a key of the object links.
-- The RDMA devices follow the GPUs, unless a snapshot lacks them.
WITH every AS MATERIALIZED (SELECT gpu_index, cpu_list, numa_node FROM gpusql_gpus),
pairs AS MATERIALIZED (SELECT gpu_index, peer_gpu_index, link FROM gpusql_gpu_topology),
cells AS MATERIALIZED (
  SELECT a.*, b.gpu_index AS far, iif(a.gpu_index = b.gpu_index, 'X', coalesce(t.link, '?')) AS cell
  FROM every AS a CROSS JOIN every AS b
  LEFT JOIN pairs AS t ON t.gpu_index = a.gpu_index AND t.peer_gpu_index = b.gpu_index
), recorded AS MATERIALIZED (
  SELECT 1 WHERE coalesce(gpusql_gpu_unread('gpu_nic_paths', 0), '') NOT LIKE '%not recorded%'
), paths AS MATERIALIZED (SELECT gpu_index, nic, distance FROM recorded CROSS JOIN gpusql_gpu_nic_paths),
nics AS MATERIALIZED (
  SELECT nic, pci_address, numa_node, iif(max(state = 'active'), '', ' (' || max(state) || ')') AS remark
  FROM (SELECT 1 FROM paths LIMIT 1) CROSS JOIN gpusql_rdma_ports WHERE pci_address NOT NULL GROUP BY nic
)
SELECT gpu_index AS gpu, json_group_object('GPU' || far, cell) AS links, cpu_list AS cpus, numa_node AS numa
FROM (SELECT * FROM cells ORDER BY gpu_index, far)
GROUP BY gpu_index
UNION ALL
SELECT * FROM (
  SELECT nic || remark, json_group_object('GPU' || gpu_index, coalesce(distance, '?')), '', numa_node
  FROM (SELECT * FROM nics CROSS JOIN (SELECT gpu_index FROM every) LEFT JOIN paths USING (gpu_index, nic)
    ORDER BY pci_address, nic, gpu_index)
  GROUP BY pci_address, nic);
