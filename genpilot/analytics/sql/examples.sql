-- The rewrites that gained most.
SELECT prompt, optimized_prompt, score_before, score_after, confirmed, p_better
FROM results
SEMI JOIN catalog USING (key)
ANTI JOIN decisions ON decisions.key = results.key AND text <> optimized_prompt
WHERE status IN ('improved', 'rewritten')
ORDER BY score_after - score_before DESC, results.key
LIMIT 3
