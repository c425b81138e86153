-- The 25 words that winning rewrites add most often, for each pattern that they fixed.
WITH rewrites AS (
    SELECT key, regexp_extract_all(lower(prompt), '[\pL\pN]+') AS old,
        regexp_extract_all(lower(optimized_prompt), '[\pL\pN]+') AS new
    FROM results
    WHERE status IN ('improved', 'rewritten')
),
added AS (
    SELECT key, unnest(list_distinct([word FOR word IN new IF NOT list_contains(old, word)])) AS word
    FROM rewrites
),
counted AS (
    SELECT "group", pattern, word, count(*) AS prompts
    FROM added
    JOIN (SELECT DISTINCT key, pattern FROM errors WHERE fixed) USING (key)
    JOIN groups USING (key)
    GROUP BY ALL
)
SELECT * FROM counted
QUALIFY row_number() OVER (PARTITION BY "group", pattern ORDER BY prompts DESC, word) <= 25
ORDER BY "group", pattern, prompts DESC, word
