-- The catalog's rows that an evaluation counts, and what the run made of them.
-- A sample is by a hash of the key, since shards, and so an unfinished run, follow the key itself.
WITH counted AS (FROM shipped WHERE wanted AND key IS NOT NULL)
SELECT row, counted.prompt, counted.optimized_prompt, counted.status, questions, details
FROM counted
LEFT JOIN results USING (key)
WHERE $sample::BIGINT IS NULL
    OR key IN (SELECT key FROM counted GROUP BY key ORDER BY md5(key) LIMIT coalesce($sample, 0))
ORDER BY row
