-- Which device can access which device's memory, as a matrix
-- A row is the device that reaches out; the first row heads the columns.
SELECT '' AS device, rtrim(group_concat(format('%-4d', ordinal), '' ORDER BY ordinal)) AS can_access
FROM gpusql_devices
HAVING count(*) > 0
UNION ALL
SELECT a.ordinal, rtrim(group_concat(
  format('%-4s', CASE WHEN a.ordinal = b.ordinal THEN 'X' WHEN p.can_access THEN 'yes' WHEN NOT p.can_access THEN 'no' ELSE '?' END),
  '' ORDER BY b.ordinal))
FROM gpusql_devices AS a
CROSS JOIN gpusql_devices AS b
LEFT JOIN gpusql_peers AS p ON p.ordinal = a.ordinal AND p.peer_ordinal = b.ordinal
GROUP BY a.ordinal;
