-- A random draw of the prompts in which errors were found. A key is a hash, so its order is random.
SELECT key, shard, prompt, optimized_prompt, findings, errors
FROM results
JOIN (SELECT key, list(explanation ORDER BY question) AS errors FROM errors GROUP BY key) USING (key)
SEMI JOIN catalog USING (key)
ORDER BY key
LIMIT $limit
