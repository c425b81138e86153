-- What became of each catalog row. A prompt is failed only while it has no result.
CREATE VIEW outcomes AS
SELECT
    catalog.row,
    catalog.key,
    catalog.wanted,
    catalog.prompt,
    catalog.details,
    coalesce(results.optimized_prompt, catalog.rewrite, catalog.prompt) AS optimized_prompt,
    CASE
        WHEN catalog.key IS NULL THEN 'empty'
        WHEN results.key IS NOT NULL THEN results.status
        WHEN failed.key IS NOT NULL THEN 'failed'
        WHEN catalog.rewrite <> catalog.prompt THEN 'rewritten'
        ELSE 'pending'
    END AS status,
    results.score_before,
    results.score_after,
    results.confirmed
FROM catalog
LEFT JOIN results USING (key)
LEFT JOIN (SELECT DISTINCT key FROM failures) AS failed USING (key);

-- The same, as the reviewer left it. No figure of the search's is given for a text that overrules it.
CREATE VIEW shipped AS
SELECT
    row,
    key,
    wanted,
    prompt,
    details,
    decision,
    coalesce(text <> outcomes.optimized_prompt, false) AS overruled,
    coalesce(text, outcomes.optimized_prompt) AS optimized_prompt,
    CASE WHEN NOT overruled THEN outcomes.status WHEN text = prompt THEN 'no_gain' ELSE 'rewritten' END
        AS status,
    score_before,
    CASE WHEN NOT overruled THEN outcomes.score_after WHEN text = prompt THEN score_before ELSE score END
        AS score_after
FROM outcomes
LEFT JOIN decisions USING (key)
