-- The gallery's sample: the best, the worst, a few of each pattern, and a draw by key, which is a
-- hash and so is random.
WITH scored AS MATERIALIZED (
    SELECT key, shard, score_after - score_before AS gain, score_after FROM results
    SEMI JOIN catalog USING (key)
),
sampled AS (
    SELECT key FROM (FROM scored ORDER BY gain DESC, key LIMIT $each)
    UNION
    SELECT key FROM (FROM scored ORDER BY score_after, key LIMIT $each)
    UNION
    SELECT unnest(min(key, $examples)) FROM errors SEMI JOIN scored USING (key) GROUP BY pattern
    UNION
    SELECT key FROM (FROM scored ORDER BY key LIMIT if($total <= 3 * $each, $total, $each))
)
SELECT key, shard FROM scored SEMI JOIN sampled USING (key) ORDER BY gain DESC, key
