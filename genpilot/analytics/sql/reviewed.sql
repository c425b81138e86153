-- The catalog's decided prompts by decision. A baseline's rewrite is no judge's verdict.
SELECT
    decision,
    count(*) AS prompts,
    count(*) FILTER ((status <> 'rewritten' OR p_better IS NOT NULL) AND images > 0 AND NOT blind) AS judged,
    count(*) FILTER ((status <> 'rewritten' OR p_better IS NOT NULL) AND images > 0 AND NOT blind AND text = optimized_prompt) AS agreed
FROM decisions
SEMI JOIN catalog USING (key)
LEFT JOIN results USING (key)
GROUP BY decision
ORDER BY decision
