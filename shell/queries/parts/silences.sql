-- silences has each stretch without an answer from a host that reaches inside since and until. It is cut at until,
-- and lasted is its part after since. The nodes of a run may end minutes apart.
ending AS MATERIALIZED (
  -- One that still lasts ends with its series, at horizon, unless the period that was asked for goes on well past that.
  -- A period whose since is a duration goes on until now.
  SELECT series, round((iif(series = '' AND asked - julianday(at) > 5 / 1440.0, asked, julianday(at)) - 2440587.5) * 86400, 3) AS t
  FROM horizon, (SELECT iif(:until NOT NULL OR :since NOT GLOB '[0-9][0-9][0-9][0-9]-*',
    min(julianday(until), julianday()), NULL) AS asked FROM bounds)
), pauses AS (
  SELECT part, series, host, t - gap AS began, t AS ended, missed_before, coalesce(missed, missed_before) AS cause, 0 AS open
  FROM beats WHERE silent
  UNION ALL
  SELECT part, series, host, t, max(t, last), missed, missed, 1
  FROM (SELECT *, coalesce((SELECT t FROM ending WHERE series = ends.series), t) AS last
    FROM (SELECT part, series, host, max(t) AS t, missed, usual FROM beats GROUP BY part) AS ends)
  WHERE missed NOT NULL OR last - t > coalesce(max(2.5 * usual, usual + 2, iif(series = '', 0, 300)), 3600)
), silences AS MATERIALIZED (
  SELECT part, series, host, cause, open OR ended > until_t AS open, min(ended, until_t) - began AS length,
    min(ended, until_t) - max(began, since_t) AS lasted, strftime('%Y-%m-%dT%H:%M:%fZ', began, 'unixepoch') AS began_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', min(ended, until_t), 'unixepoch') AS ended_at
  FROM (SELECT part, series, host, min(began) AS began, max(ended) AS ended, max(cause) AS cause, max(open) AS open
    FROM (SELECT *, sum(missed_before IS NULL) OVER (PARTITION BY part ORDER BY began, open) AS spell FROM pauses)
    GROUP BY part, spell),
    (SELECT round((julianday(since) - 2440587.5) * 86400, 3) AS since_t,
      round((julianday(until) - 2440587.5) * 86400, 3) AS until_t FROM bounds)
  WHERE min(ended, until_t) - max(began, since_t) > 0 OR began = ended AND began BETWEEN since_t AND until_t
),
