-- A text that the evaluation did not draw has no score. It always drew the original.
SELECT
    row,
    avg(before) AS evaluated_before,
    CASE WHEN any_value(optimized_prompt = prompt) THEN avg(before)
        ELSE avg(after) FILTER (text = optimized_prompt) END AS evaluated_after
FROM shipped
JOIN evaluated USING (key)
GROUP BY row
