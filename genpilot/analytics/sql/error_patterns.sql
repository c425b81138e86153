-- For each pattern: how often it occurs, how often it is fixed, the gain and the rounds needed.
-- The gain is a mean over prompts, however many errors of the pattern a prompt has.
WITH by_prompt AS (
    SELECT key, pattern, count(*) AS errors, count(fixed_in_round) AS fixed,
        sum(fixed_in_round) AS rounds
    FROM errors
    GROUP BY key, pattern
)
SELECT
    pattern,
    sum(errors)::BIGINT AS errors,
    count(*) AS prompts,
    sum(fixed) / sum(errors) AS share_fixed,
    avg(score_after - score_before) AS mean_gain,
    sum(by_prompt.rounds) / nullif(sum(fixed), 0) AS mean_rounds_to_fix
FROM by_prompt
JOIN results USING (key)
GROUP BY pattern
ORDER BY errors DESC, pattern
