SELECT DISTINCT key, prompt, optimized_prompt, score_after FROM outcomes WHERE key IS NOT NULL
