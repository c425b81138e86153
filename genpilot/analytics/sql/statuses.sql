-- Catalog rows by status, and how many of them the latest launch was asked for.
SELECT status, count(*) AS rows, count(*) FILTER (wanted) AS wanted
FROM outcomes
GROUP BY status
