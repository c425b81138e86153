-- Every prompt of a run that has a result or a decision, with how sure its text is to be good:
-- a reviewer's word is surest, and a prompt that seemed good as it stood gives way to any rewrite.
-- A rewrite that the reviewer declined does not make its prompt a good one, and has no `sure`.
SELECT DISTINCT
    key,
    shipped.prompt AS source_prompt,
    shipped.optimized_prompt AS completion,
    CASE
        WHEN decision <> 'original' THEN 2
        WHEN overruled THEN NULL
        WHEN results.status = 'already_good' THEN 0
        WHEN confirmed THEN coalesce(p_better, 1 - confirmation.p_value)
        WHEN results.status IN ('improved', 'rewritten') AND p_better >= $sure THEN p_better
    END AS sure,
    CASE WHEN NOT overruled THEN coalesce(expected_gain, results.score_after - results.score_before) END AS gain,
    CASE WHEN overruled AND NOT blind THEN results.optimized_prompt END AS declined,
    coalesce(patterns, []) AS patterns,
    [question.text FOR question IN questions] AS questions,
    decision
FROM shipped
LEFT JOIN (SELECT key, blind FROM decisions) USING (key)
LEFT JOIN results USING (key)
LEFT JOIN (
    SELECT key, list(DISTINCT pattern ORDER BY pattern) AS patterns FROM errors GROUP BY key
) USING (key)
WHERE results.key IS NOT NULL OR decision IS NOT NULL
ORDER BY key
