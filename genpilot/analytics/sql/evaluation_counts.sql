SELECT
    count(*) AS prompts,
    count(*) FILTER (results.key IS NULL) AS unscored,
    count(*) FILTER (items.key IS NOT NULL AND results.key IS NULL AND failed.key IS NULL)
        AS unfinished,
    count(*) FILTER (status IN ('failed', 'pending')) AS unoptimized
FROM items
LEFT JOIN results USING (key)
LEFT JOIN (SELECT DISTINCT key FROM failures) AS failed USING (key)
