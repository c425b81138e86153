-- The catalog's prompts that have a result, how many of them were rewritten, and what they cost.
SELECT
    count(*),
    count(*) FILTER (status IN ('improved', 'rewritten')),
    coalesce(sum(images), 0),
    coalesce(sum(list_sum([role.output_tokens FOR role IN usage])), 0)
FROM results
SEMI JOIN catalog USING (key)
