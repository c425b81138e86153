-- An evaluation's items, and each one's marks by category.
-- An item that could not be scored stays in every denominator, with 0 on both sides.
CREATE VIEW items AS
-- Format 1 has no source_key, and no row with settings.
SELECT * REPLACE (coalesce(source_key, sha256(source_prompt)[:32]) AS source_key)
FROM (SELECT row AS place, key, unnest(columns) FROM catalog);

CREATE VIEW marks AS
SELECT place, item, source_key AS key, source_prompt AS prompt, optimized_prompt AS text, category,
    weight, coalesce(before, 0) AS before, coalesce(after, 0) AS after, before IS NOT NULL AS scored,
    true AS paired
FROM (SELECT * EXCLUDE (weights), unnest(weights, recursive := true) FROM items)
LEFT JOIN (SELECT key, unnest(rates, recursive := true) FROM results) USING (key, category)
