-- Each proven or accepted rewrite against a rival that was worse on the seeds that the two share.
-- Of those rivals, take the nearest in length, so that length says little about which is better.
WITH winners AS (
    SELECT key, prompt, optimized_prompt, candidate, decision FROM results
    SEMI JOIN catalog USING (key)
    LEFT JOIN decisions USING (key)
    WHERE coalesce(text = optimized_prompt AND text <> prompt, key IN (SELECT key FROM proven))
        AND confirmation.test IS DISTINCT FROM 'unpaired'
),
margins AS (
    SELECT winners.key, rival.candidate, avg(own.score - rival.score) AS gain
    FROM winners
    JOIN scores AS own ON own.key = winners.key AND own.candidate = winners.candidate
    JOIN scores AS rival ON rival.key = own.key AND rival.seed = own.seed
    GROUP BY winners.key, rival.candidate
    -- The margin is in requirements, so that it asks no more of a long prompt than of a short one.
    HAVING count(own.score - rival.score) >= 2
        AND gain * max(len(own.answers)) >= $margin AND gain > 0
)
SELECT
    key,
    prompt AS source_prompt,
    optimized_prompt AS chosen,
    candidates.text AS rejected,
    gain,
    coalesce(patterns, []) AS patterns,
    decision
FROM margins
JOIN candidates USING (key, candidate)
JOIN winners USING (key)
LEFT JOIN (
    SELECT key, list(DISTINCT pattern ORDER BY pattern) AS patterns FROM errors GROUP BY key
) USING (key)
QUALIFY row_number() OVER (
    PARTITION BY key
    ORDER BY abs(length(candidates.text) - length(optimized_prompt)), gain DESC, margins.candidate
) = 1
ORDER BY key
