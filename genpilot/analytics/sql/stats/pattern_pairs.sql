-- Patterns that occur in the same prompt. A lift over 1 is more often than chance would have it.
WITH present AS MATERIALIZED (
    SELECT DISTINCT "group", key, pattern FROM errors JOIN groups USING (key)
),
totals AS (SELECT "group", pattern, count(*) AS prompts FROM present GROUP BY ALL),
sizes AS (SELECT "group", count(*) AS prompts FROM groups SEMI JOIN results USING (key) GROUP BY ALL),
pairs AS (
    SELECT "group", a.pattern AS pattern, b.pattern AS other_pattern, count(*) AS prompts
    FROM present AS a
    JOIN present AS b USING ("group", key)
    WHERE a.pattern < b.pattern
    GROUP BY ALL
)
SELECT pairs.*, pairs.prompts * sizes.prompts / (a.prompts * b.prompts) AS lift
FROM pairs
JOIN sizes USING ("group")
JOIN totals AS a ON a."group" = pairs."group" AND a.pattern = pairs.pattern
JOIN totals AS b ON b."group" = pairs."group" AND b.pattern = pairs.other_pattern
ORDER BY pairs."group", pairs.prompts DESC, pairs.pattern, other_pattern
