-- What a reviewer preferred to the text that the search returned, having seen it.
SELECT DISTINCT
    key,
    prompt AS source_prompt,
    text AS chosen,
    optimized_prompt AS rejected,
    NULL::DOUBLE AS gain,
    coalesce(patterns, []) AS patterns,
    decision
FROM outcomes
JOIN decisions USING (key)
LEFT JOIN (
    SELECT key, list(DISTINCT pattern ORDER BY pattern) AS patterns FROM errors GROUP BY key
) USING (key)
WHERE text <> optimized_prompt AND NOT blind
ORDER BY key
