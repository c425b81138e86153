-- How many prompts have gone, changed their text or come since an evaluation.
WITH now AS (SELECT key, optimized_prompt AS text FROM shipped WHERE wanted AND key IS NOT NULL)
SELECT count(DISTINCT key) FROM (
    SELECT key FROM evaluated ANTI JOIN now USING (key, text)
    UNION ALL
    SELECT key FROM now ANTI JOIN evaluated USING (key) WHERE NOT $sampled
)
