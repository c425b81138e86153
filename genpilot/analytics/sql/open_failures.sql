-- The catalog's prompts that are still failed, by kind, with one example of each.
SELECT kind, count(DISTINCT key) AS prompts, arg_min(prompt, key) AS prompt,
    arg_min(message, key) AS message
FROM failures
SEMI JOIN catalog USING (key)
ANTI JOIN results USING (key)
GROUP BY kind
ORDER BY prompts DESC, kind
