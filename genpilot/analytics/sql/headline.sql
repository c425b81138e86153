-- The mean gain over the catalog's distinct prompts. One without a result counts as no gain.
WITH gains AS (
    SELECT DISTINCT key, coalesce(score_after - score_before, 0) AS gain
    FROM outcomes
    WHERE key IS NOT NULL AND status <> 'pending'
)
SELECT count(*) AS prompts, avg(gain) AS gain, 1.96 * stddev(gain) / sqrt(count(*)) AS margin,
    (SELECT count(confirmation) > 0 FROM results) AS tested
FROM gains
