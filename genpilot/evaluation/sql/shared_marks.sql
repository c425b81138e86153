-- Two evaluations' marks for the prompts that both scored, matched by key and not by row.
CREATE VIEW shared AS
SELECT
    dense_rank() OVER (ORDER BY key) AS place,
    key,
    category,
    min(a.prompt) AS prompt,
    max(a.weight) AS weight,
    avg(a.before) FILTER (a.paired AND b.paired) AS original_a,
    avg(b.before) FILTER (a.paired AND b.paired) AS original_b,
    avg(a.after) AS score_a,
    avg(b.after) AS score_b,
    min(a.text) AS optimized_a,
    min(b.text) AS optimized_b
FROM a
JOIN b USING (key, category)
WHERE a.scored AND b.scored
GROUP BY key, category
