-- What a vendor's ticket needs about one GPU, with its figures from the last snapshot in which it answered
.param default gpu
.param default host
WITH recorded AS MATERIALIZED (
  SELECT snapshot_id, host, taken_at FROM snapshots JOIN snapshot_tables USING (snapshot_id)
  WHERE table_name = 'gpus' AND error IS NULL AND coalesce(host = :host COLLATE NOCASE, 1)
), seen AS MATERIALIZED (
  SELECT host, gpu_uuid, max(taken_at) AS at FROM recorded CROSS JOIN gpus USING (snapshot_id)
  WHERE gpu_uuid NOT NULL AND CAST(:gpu AS TEXT) IN (CAST(gpu_index AS TEXT), gpu_uuid) GROUP BY host, gpu_uuid
  ORDER BY at DESC
), own AS MATERIALIZED (
  SELECT snapshot_id, taken_at AS at FROM snapshots WHERE host IN (SELECT host FROM seen)
), card AS MATERIALIZED (
  SELECT g.*, max(own.at) AS at, (
    SELECT min(at) FROM own CROSS JOIN gpus USING (snapshot_id) WHERE gpu_uuid = g.gpu_uuid) AS since
  FROM own CROSS JOIN gpus AS g USING (snapshot_id)
  WHERE gpu_uuid = (SELECT gpu_uuid FROM seen) AND status = 'ok'
), chosen AS MATERIALIZED (
  SELECT host, coalesce(g.gpu_index, card.gpu_index) AS gpu_index, seen.gpu_uuid, coalesce(g.status, 'gone') AS status, g.error
  FROM seen JOIN card JOIN (SELECT host, snapshot_id AS last, max(taken_at) FROM recorded GROUP BY host) USING (host)
  LEFT JOIN gpus AS g ON g.snapshot_id = last AND coalesce(g.gpu_uuid = seen.gpu_uuid, g.gpu_index = card.gpu_index)
  WHERE (SELECT CASE WHEN count(DISTINCT host) > 1 THEN gpusql_fail('several hosts have such a GPU: give host=NAME')
    WHEN count(*) > 1 THEN gpusql_fail('several GPUs have had that number, so give one of their UUIDs: '
      || group_concat(gpu_uuid || ', last at ' || at, '; ')) ELSE 1 END FROM seen)
), counts AS MATERIALIZED (
  SELECT m.*, max(at) FROM own CROSS JOIN gpu_metrics AS m USING (snapshot_id)
  WHERE gpu_uuid = (SELECT gpu_uuid FROM seen) AND temperature_celsius NOT NULL
), driver AS (
  SELECT driver_version, max(at) FROM own CROSS JOIN gpu_driver USING (snapshot_id) WHERE driver_version NOT NULL
), remarks AS (
  SELECT gpusql_fail('give gpu=N, with the number or the UUID of a GPU that has answered in this file'), NULL
  WHERE NOT EXISTS (SELECT 1 FROM seen)
  UNION ALL
  SELECT severity, min(own.at) || ' ' || rule || ': ' || message FROM own CROSS JOIN gpu_health AS h USING (snapshot_id), chosen, card
  WHERE coalesce(h.gpu_uuid = chosen.gpu_uuid, h.gpu_index = card.gpu_index AND own.at > card.at)
    AND (rule <> 'xid' OR card.since = (SELECT min(taken_at) FROM recorded WHERE host = chosen.host))
  GROUP BY rule, severity
  UNION ALL
  SELECT 'log', coalesce(min(occurred_at), log_stamp, '') || ' ' || message
  FROM own CROSS JOIN gpu_events AS e USING (snapshot_id), card, seen
  WHERE e.pci_address = card.pci_address OR e.gpu_uuid = seen.gpu_uuid GROUP BY log_stamp, message
  -- The log may still have the lines of a card that sat in the same slot.
  HAVING min(own.at) >= card.since AND coalesce(max(e.gpu_uuid = seen.gpu_uuid), min(own.at) > card.at)
  UNION ALL
  SELECT 'missing', column1 || ' was not recorded' FROM (VALUES ('gpu_metrics'), ('gpu_events'))
  WHERE column1 NOT IN (SELECT table_name FROM own CROSS JOIN snapshot_tables USING (snapshot_id) WHERE error IS NULL)
  UNION ALL
  SELECT gpusql_fail('the GPU answered in no snapshot of this file'), NULL FROM card WHERE at IS NULL
)
-- include ticket
