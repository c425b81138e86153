-- The prompts whose score moved between two runs, the largest fall first.
SELECT prompt, 100 * before AS score_a, 100 * after AS score_b, optimized_a, optimized_b
FROM shared
WHERE category = 'average' AND before <> after
ORDER BY after - before, prompt
