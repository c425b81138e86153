-- Every catalog row in order: whether an evaluation counts it, and what the run made of it.
SELECT wanted AND key IS NOT NULL, row, outcomes.prompt, outcomes.optimized_prompt,
    outcomes.status, questions
FROM outcomes
LEFT JOIN results USING (key)
ORDER BY row
