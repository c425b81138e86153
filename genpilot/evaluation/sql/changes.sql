-- The prompts whose score moved on either side, the largest fall of the two together first.
SELECT *, score_b - score_a + coalesce(original_b - original_a, 0) AS net
FROM (
    SELECT key, prompt, 100 * COLUMNS('(score|original)_[ab]') AS '\0', optimized_a, optimized_b
    FROM shared
    WHERE category = 'average'
)
WHERE score_a <> score_b OR original_a <> original_b
ORDER BY net, prompt
