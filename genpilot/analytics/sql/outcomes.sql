-- The rewrites that are sure enough to learn from, with their gain in the share of requirements met.
CREATE VIEW proven AS
SELECT key, coalesce(expected_gain, score_after - score_before) AS gain FROM results
WHERE confirmed OR (status = 'improved' AND p_better >= 0.8);

-- What became of each catalog row. A prompt is failed only while it has no result.
CREATE VIEW outcomes AS
SELECT
    catalog.row,
    catalog.key,
    catalog.wanted,
    catalog.prompt,
    coalesce(results.optimized_prompt, catalog.prompt) AS optimized_prompt,
    CASE
        WHEN catalog.key IS NULL THEN 'empty'
        WHEN results.key IS NOT NULL THEN results.status
        WHEN failed.key IS NOT NULL THEN 'failed'
        ELSE 'pending'
    END AS status,
    results.score_before,
    results.score_after,
    results.confirmed
FROM catalog
LEFT JOIN results USING (key)
LEFT JOIN (SELECT DISTINCT key FROM failures) AS failed USING (key)
