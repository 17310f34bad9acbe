-- With --db over a snapshot file: hosts that differ from most with the same GPU model
-- topic: History and faults
-- Each host counts by its newest snapshot of each table. Where no value leads, all the
-- hosts are listed, and usual is NULL. A host that shows no GPU is always listed, and so is
-- one that is silent or out of date. Of each GPU's last gpusql test, it lists what did not pass,
-- and each rate that is a tenth below the median of its model. A table that could not be compared has a row too.
-- include newest
, recorded AS MATERIALIZED (
  SELECT host, table_name AS what, snapshot_id AS id, gaps, max(taken_at)
  FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE table_name IN ('gpu_driver', 'nvlinks', 'rdma_ports', 'gpu_nic_paths') AND error IS NULL GROUP BY host, what
), cards AS MATERIALIZED (
  -- A lost GPU has no name, so it takes that of its neighbours.
  SELECT n.host, coalesce(g.name, max(g.name) OVER (PARTITION BY n.host)) AS model, g.*, d.driver_version,
    d.cuda_version, d.cuda_status
  FROM newest AS n JOIN gpus AS g USING (snapshot_id)
  LEFT JOIN recorded AS r ON r.host = n.host AND what = 'gpu_driver'
  LEFT JOIN gpu_driver AS d ON d.snapshot_id = id
), facts AS MATERIALIZED (
  SELECT DISTINCT host, model, fact.key AS fact, fact.value
  FROM cards, json_each(json_object(
    'driver_version', driver_version, 'cuda_version', cuda_version, 'cuda_status', cuda_status, 'status', status,
    'vbios_version', vbios_version, 'total_memory_bytes', total_memory_bytes, 'persistence_mode', persistence_mode,
    'compute_mode', compute_mode, 'mig_mode', mig_mode, 'ecc_mode', ecc_mode, 'power_limit_watts', power_limit_watts,
    'max_sm_clock_mhz', max_sm_clock_mhz, 'max_pcie_generation', max_pcie_generation, 'max_pcie_width', max_pcie_width
  )) AS fact
  WHERE fact.value IS NOT NULL
  UNION ALL
  SELECT host, model, 'gpu_count', count(*) FROM cards GROUP BY host, model
  UNION ALL
  SELECT DISTINCT c.host, model, 'nvlinks_up',
    (SELECT count(*) FROM nvlinks AS l WHERE l.snapshot_id = linked.id AND l.gpu_index = c.gpu_index AND active)
  FROM cards AS c JOIN recorded AS linked ON linked.host = c.host AND what = 'nvlinks'
  WHERE NOT EXISTS (SELECT 1 FROM json_each(gaps) WHERE value ->> 'index' = c.gpu_index AND value ->> 'column' IS NULL)
  UNION ALL
  SELECT DISTINCT host, model, fact.key, fact.value FROM (SELECT DISTINCT host, model FROM cards) JOIN (
    SELECT r.host, json_object('rdma_ports_active', count(*) FILTER (WHERE state = 'active'),
      'rdma_gbit_s', total(rate_gbit_s), 'rdma_pcie_lanes', sum(pcie_lanes),
      'infiniband_ports', sum(link_layer = 'InfiniBand'),
      'acs_redirects', (SELECT sum(acs_redirect) FROM gpu_nic_paths WHERE snapshot_id = p.id AND distance IN ('PIX', 'PXB')),
      'rdma_firmware', (SELECT group_concat(firmware) FROM (
        SELECT DISTINCT firmware FROM rdma_ports WHERE snapshot_id = r.id ORDER BY 1))) AS facts
    FROM recorded AS r LEFT JOIN recorded AS p ON p.host = r.host AND p.what = 'gpu_nic_paths'
    LEFT JOIN rdma_ports ON snapshot_id = r.id WHERE r.what = 'rdma_ports' GROUP BY r.host) USING (host), json_each(facts) AS fact
  WHERE fact.value NOT NULL
), votes AS MATERIALIZED (
  SELECT model, fact, value, count(*) AS hosts, rank() OVER (PARTITION BY model, fact ORDER BY count(*) DESC) AS place
  FROM facts
  GROUP BY model, fact, value
), norms AS MATERIALIZED (
  SELECT model, fact, iif(count(*) = 1, value, NULL) AS usual, hosts FROM votes WHERE place = 1 GROUP BY model, fact
), tested AS MATERIALIZED (
  SELECT host, name AS model, t.*, coalesce('GPU ' || gpu_index || ' ', '') AS gpu,
    CASE WHEN test GLOB 'tensor_rate*' THEN 'tensor_rate' WHEN test GLOB 'copy_to_gpu*' THEN 'copy_to_gpu' ELSE test END AS kind
  FROM (SELECT *, rank() OVER (PARTITION BY host, gpu_index ORDER BY taken_at DESC) AS age,
      rank() OVER (PARTITION BY host ORDER BY taken_at DESC) AS age_on_host
    FROM gpu_tests JOIN snapshots USING (snapshot_id)) AS t
  LEFT JOIN gpus USING (snapshot_id, gpu_index)
  WHERE iif(gpu_index IS NULL, age_on_host, age) = 1
), rates AS MATERIALIZED (
  SELECT host, model, gpu, kind, min(value) AS rate, min(result = 'passed') AS passed
  FROM tested WHERE unit IN ('GB/s', 'TFLOPS') GROUP BY host, model, gpu, kind
), medians AS MATERIALIZED (
  SELECT model, kind, max(rate) FILTER (WHERE place = gpus / 2 + 1) AS usual, count(DISTINCT host) AS hosts
  FROM (SELECT *, row_number() OVER (PARTITION BY model, kind ORDER BY rate) AS place,
    count(*) OVER (PARTITION BY model, kind) AS gpus FROM rates)
  GROUP BY model, kind
)
SELECT host, model, gpu || test AS fact, result || ': ' || reason AS value, NULL AS usual, NULL AS usual_hosts
FROM tested WHERE result <> 'passed'
UNION ALL
SELECT host, NULL, 'gpu_tests', error, NULL, NULL
FROM (SELECT host, error, max(taken_at) FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE table_name = 'gpu_tests' GROUP BY host)
WHERE error NOT NULL AND (host, error) NOT IN (SELECT host, coalesce(silence, error, '') FROM newest)
UNION ALL
SELECT host, model, gpu || kind, rate, usual, hosts FROM rates JOIN medians USING (model, kind) WHERE passed AND rate < 0.9 * usual
UNION ALL
SELECT host, model, fact, value, usual, iif(usual IS NULL, NULL, hosts)
FROM facts JOIN norms USING (model, fact)
WHERE iif(fact = 'status', value <> 'ok', value IS NOT usual)
UNION ALL
SELECT host, NULL, 'gpus', coalesce(silence, error, 'none answers'), NULL, NULL
FROM newest
WHERE silence NOT NULL OR host NOT IN (SELECT host FROM cards WHERE model IS NOT NULL)
UNION ALL
SELECT min(host), NULL, column1,
  'not recorded' || iif(count(*) > 1, format(' on %d hosts, such as this one', count(*)), ''), NULL, NULL
FROM (SELECT DISTINCT host FROM cards), (VALUES ('gpu_driver'), ('nvlinks'), ('rdma_ports'), ('gpu_nic_paths'))
WHERE (host, column1) NOT IN (SELECT host, what FROM recorded)
GROUP BY column1
UNION ALL
SELECT host, NULL, 'taken_at', taken_at, last, NULL
FROM newest WHERE stale AND silence IS NULL
ORDER BY 1, 2, 3, 4;
