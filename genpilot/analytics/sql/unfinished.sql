-- The catalog's prompts that have no result, and their mean length.
SELECT count(*), avg(length(prompt))
FROM (SELECT DISTINCT key, prompt FROM outcomes WHERE status IN ('failed', 'pending'))
