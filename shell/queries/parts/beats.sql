-- beats has the snapshots of listed that are inside since and until, and for each host the 17 on either side.
-- missed is why a host gave no answer. seconds is the time since the one before, of which a silence counts for only
-- two usual intervals.
bounds AS MATERIALIZED (
  SELECT coalesce(iif(gpusql_parse_time(:since) > gpusql_parse_time(:until), gpusql_fail('since is later than until'),
    gpusql_parse_time(:since)), '0001-01-01') AS since, coalesce(gpusql_parse_time(:until), '9999-01-01') AS until
), gaps AS (
  SELECT *, first_value(id) OVER w AS part, lag(id) OVER w AS previous, t - lag(t) OVER w AS gap,
    lag(missed) OVER w AS missed_before, inside AND lag(inside) OVER w AS counts,
    lead(side, 17, 0) OVER w >= 0 AND lag(side, 17, 0) OVER w <= 0 AS near
  FROM (
    SELECT listed.*, round((julianday(at) - 2440587.5) * 86400, 3) AS t, at BETWEEN since AND until AS inside,
      (at > until) - (at < since) AS side, iif(error GLOB 'the host gave no answer*', error, NULL) AS missed
    FROM listed, bounds)
  WINDOW w AS (PARTITION BY series, host ORDER BY t, id)
), fours AS (
  SELECT *, coalesce(gap, 0) AS pause, iif(count(gap) OVER w = 4, max(gap) OVER w, 9e999) AS longest
  FROM gaps WHERE near OR missed NOT NULL WINDOW w AS (PARTITION BY part ORDER BY t, id ROWS 3 PRECEDING)
), nearby AS (
  SELECT *, lag(pause, 2, 0) OVER w AS back2, lag(pause, 1, 0) OVER w AS back1,
    lead(pause, 1, 0) OVER w AS on1, lead(pause, 2, 0) OVER w AS on2,
    lag(longest, 13, 9e999) OVER w AS earliest, lead(longest, 16, 9e999) OVER w AS latest,
    min(lag(longest, 1, 9e999) OVER w, lag(longest, 5, 9e999) OVER w, lag(longest, 9, 9e999) OVER w) AS early,
    min(lead(longest, 4, 9e999) OVER w, lead(longest, 8, 9e999) OVER w, lead(longest, 12, 9e999) OVER w) AS late
  FROM fours WINDOW w AS (PARTITION BY part ORDER BY t, id)
), beats AS MATERIALIZED (
  SELECT *, coalesce(gap > max(1.75 * usual, usual + 2) OR gap NOT NULL AND coalesce(missed, missed_before) NOT NULL, 0) AS silent,
    iif(counts, iif(gap > usual + 2, min(gap, 2 * usual), gap), NULL) AS seconds
  FROM (
    -- The usual interval is the longest that two neighbours in a row have, or that recurs in every four of the 16 on
    -- one side, as when recorders take turns. In a short series it must recur in every four that there are.
    -- An interval with no neighbour is taken to be an hour at the most.
    SELECT *, coalesce(nullif(max(min(back2, back1), min(back1, on1), min(on1, on2),
      iif(earliest < 9e999, min(earliest, early), 0), iif(latest < 9e999, min(late, latest), 0),
      iif(min(early, late) < 9e999, min(early, late), max(back2, back1, on1, on2))), 0), min(gap, 3600)) AS usual
    FROM nearby)
),
