WITH pauses AS (
  SELECT host, pause, row_number() OVER w AS place, count(*) OVER (PARTITION BY host) AS pauses FROM (
    SELECT host, julianday(taken_at) - julianday(lead(taken_at) OVER w) AS pause, row_number() OVER w AS age
    FROM snapshots WINDOW w AS (PARTITION BY host ORDER BY taken_at DESC))
  WHERE age <= 5 AND pause NOT NULL WINDOW w AS (PARTITION BY host ORDER BY pause)
), newest AS MATERIALIZED (
  -- A host is stale after five minutes, or two and a half of its usual intervals; after an hour if it has none.
  SELECT *, julianday(last) - julianday(taken_at) > coalesce(max(2.5 * pause, 5 / 1440.0), 1 / 24.0) AS stale
  FROM (
    SELECT snapshot_id, host, taken_at, error, last, silence FROM (
      -- A host that no longer answers stands by its last answer.
      SELECT *, row_number() OVER (PARTITION BY host ORDER BY missed, taken_at DESC, snapshot_id DESC) AS age,
        max(taken_at) OVER () AS last,
        first_value(iif(missed, error, NULL)) OVER (PARTITION BY host ORDER BY taken_at DESC) AS silence
      FROM (SELECT snapshot_id, host, taken_at, error, coalesce(error GLOB 'the host gave no answer*', 0) AS missed
        FROM snapshots JOIN snapshot_tables USING (snapshot_id) WHERE table_name = 'gpus'))
    WHERE age = 1
    UNION ALL
    SELECT NULL, host, max(taken_at), 'not recorded', NULL, NULL FROM snapshots
    WHERE host NOT IN (SELECT host FROM snapshots JOIN snapshot_tables USING (snapshot_id) WHERE table_name = 'gpus')
    GROUP BY host
    UNION ALL
    SELECT gpusql_fail('no snapshot in this file recorded gpus'), NULL, NULL, NULL, NULL, NULL
    WHERE NOT EXISTS (SELECT 1 FROM snapshot_tables WHERE table_name = 'gpus'))
  LEFT JOIN (SELECT host, pause FROM pauses WHERE place = (pauses + 1) / 2) USING (host)
)
