SELECT DISTINCT key, prompt, optimized_prompt, score_after, status NOT IN ('failed', 'pending')
FROM outcomes
WHERE key IS NOT NULL
