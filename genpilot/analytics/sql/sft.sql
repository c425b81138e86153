-- Confirmed rewrites, and prompts that were good as they stood.
SELECT
    key,
    prompt AS source_prompt,
    optimized_prompt AS completion,
    CASE WHEN confirmed THEN confirmation.gain ELSE 0 END AS gain,
    coalesce(patterns, []) AS patterns
FROM results
LEFT JOIN (
    SELECT key, list(DISTINCT pattern ORDER BY pattern) AS patterns FROM errors GROUP BY key
) USING (key)
SEMI JOIN catalog USING (key)
WHERE confirmed OR status = 'already_good'
ORDER BY key
