-- Proven rewrites, and prompts that were good as they stood.
SELECT
    key,
    prompt AS source_prompt,
    optimized_prompt AS completion,
    coalesce(proven.gain, 0) AS gain,
    coalesce(patterns, []) AS patterns
FROM results
LEFT JOIN proven USING (key)
LEFT JOIN (
    SELECT key, list(DISTINCT pattern ORDER BY pattern) AS patterns FROM errors GROUP BY key
) USING (key)
SEMI JOIN catalog USING (key)
WHERE proven.gain IS NOT NULL OR status = 'already_good'
ORDER BY key
