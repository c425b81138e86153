-- The gallery's sample: the best, the worst, and a draw by key, which is a hash and so is random.
CREATE TABLE sampled AS
WITH scored AS MATERIALIZED (
    SELECT key, score_after - score_before AS gain, score_after FROM results
    SEMI JOIN catalog USING (key)
)
SELECT key FROM (FROM scored ORDER BY gain DESC, key LIMIT $each)
UNION
SELECT key FROM (FROM scored ORDER BY score_after, key LIMIT $each)
UNION
SELECT key FROM (FROM scored ORDER BY key LIMIT CASE WHEN $total <= 3 * $each THEN $total ELSE $each END)
