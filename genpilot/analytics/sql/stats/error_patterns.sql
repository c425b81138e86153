-- For each pattern: how often it occurs, how often it is fixed, the gain and the cost.
-- Gain and cost are means over prompts, however many errors of the pattern a prompt has.
WITH by_prompt AS (
    SELECT key, pattern, count(*) AS errors, count(fixed_in_round) AS fixed,
        sum(fixed_in_round) AS rounds
    FROM errors
    GROUP BY key, pattern
)
SELECT
    "group",
    pattern,
    sum(errors)::BIGINT AS errors,
    count(*) AS prompts,
    sum(fixed) / sum(errors) AS share_fixed,
    avg(score_after - score_before) AS mean_gain,
    sum(by_prompt.rounds) / nullif(sum(fixed), 0) AS mean_rounds_to_fix,
    avg(images) AS mean_images,
    avg(tokens) AS mean_tokens
FROM by_prompt
JOIN results USING (key)
JOIN groups USING (key)
GROUP BY "group", pattern
ORDER BY "group", errors DESC, pattern
