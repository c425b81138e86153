-- Proven rewrites, prompts that were good as they stood, and what a reviewer chose.
-- A rewrite that the reviewer declined does not make its prompt a good one.
SELECT DISTINCT
    key,
    shipped.prompt AS source_prompt,
    shipped.optimized_prompt AS completion,
    CASE WHEN NOT overruled THEN if(completion = source_prompt, 0, proven.gain) END AS gain,
    coalesce(patterns, []) AS patterns,
    decision
FROM shipped
LEFT JOIN proven USING (key)
LEFT JOIN (
    SELECT key, list(DISTINCT pattern ORDER BY pattern) AS patterns FROM errors GROUP BY key
) USING (key)
WHERE CASE WHEN decision <> 'original' THEN true
    ELSE status = 'already_good' OR (proven.gain IS NOT NULL AND NOT overruled) END
ORDER BY key
