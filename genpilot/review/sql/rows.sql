-- What the list is filtered and ordered by. The doubtful rewrites come first, the untested at their
-- head; then what the search could not mend, the worst first; then all that needs no decision.
CREATE TABLE rows AS
SELECT
    row,
    key,
    shard,
    outcomes.status,
    coalesce(patterns, []) AS patterns,
    count(*) OVER (PARTITION BY coalesce(key, row::VARCHAR)) AS copies,
    row_number() OVER (
        ORDER BY
            list_position(
                ['rewritten', 'improved', 'no_gain', 'failed', 'already_good', 'pending', 'empty'],
                outcomes.status
            ),
            CASE WHEN candidate > 0 THEN coalesce(p_better, 1 - confirmation.p_value, 0) END,
            CASE WHEN candidate > 0 THEN outcomes.score_after - outcomes.score_before
                ELSE outcomes.score_before END,
            row
    ) AS doubt
FROM outcomes
LEFT JOIN results USING (key)
LEFT JOIN (SELECT key, list(DISTINCT pattern) AS patterns FROM errors GROUP BY key) USING (key)
ORDER BY row;

CREATE TABLE words AS
SELECT row, lower(concat_ws(' ', cells, prompt, nullif(optimized_prompt, prompt))) AS words
FROM outcomes
JOIN (SELECT row, array_to_string(cells, ' ') AS cells FROM theirs) USING (row);

DROP TABLE errors
