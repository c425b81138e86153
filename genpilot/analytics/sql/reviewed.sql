-- The catalog's decided prompts by decision. A rewrite that was taken untested is no judge's verdict.
SELECT
    decision,
    count(*) AS prompts,
    count(*) FILTER (status <> 'rewritten' AND images > 0 AND NOT blind) AS judged,
    count(*) FILTER (status <> 'rewritten' AND images > 0 AND NOT blind AND text = optimized_prompt) AS agreed
FROM decisions
SEMI JOIN catalog USING (key)
LEFT JOIN results USING (key)
GROUP BY decision
ORDER BY decision
