-- Two runs' marks for their rewrites, matched by the prompt's text and not by its row.
CREATE VIEW shared AS
SELECT
    dense_rank() OVER (ORDER BY prompt) AS place,
    prompt,
    category,
    max(a.weight) AS weight,
    avg(a.after) AS before,
    avg(b.after) AS after,
    min(a.optimized_prompt) AS optimized_a,
    min(b.optimized_prompt) AS optimized_b
FROM a
JOIN b USING (prompt, category)
GROUP BY prompt, category
