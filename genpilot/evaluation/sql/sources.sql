-- Every catalog row in order: whether an evaluation counts it, and what the run made of it.
SELECT wanted AND key IS NOT NULL, row, shipped.prompt, shipped.optimized_prompt,
    shipped.status, questions, details
FROM shipped
LEFT JOIN results USING (key)
ORDER BY row
