-- The best prompt's score on the search seeds after each round, over the prompts that were
-- searched. One that has stopped keeps its last score, so every round has the same prompts.
WITH leading_prompts AS (
    SELECT key, round, round <= rounds AS active, leaders[least(round, rounds) + 1] AS candidate
    FROM results, (SELECT unnest(range(max(rounds) + 1)) AS round FROM results)
    WHERE rounds > 0
)
SELECT "group", leading_prompts.round, avg(score) AS mean_score, count(*) AS prompts,
    count(*) FILTER (active) AS still_searching
FROM leading_prompts
JOIN candidates USING (key, candidate)
JOIN groups USING (key)
GROUP BY ALL
ORDER BY "group", leading_prompts.round
