-- The texts that a search drew and found clearly ahead of their originals, though it returned none.
SELECT key, tried.text
FROM candidates AS tried
JOIN candidates AS original USING (key)
JOIN results USING (key)
WHERE original.candidate = 0 AND results.candidate = 0 AND tried.score >= original.score + 0.05
