-- What each role cost, failed attempts included.
SELECT
    role,
    sum(requests)::BIGINT AS requests,
    sum(images)::BIGINT AS images,
    sum(input_tokens)::BIGINT AS input_tokens,
    sum(cached_tokens)::BIGINT AS cached_tokens,
    sum(output_tokens)::BIGINT AS output_tokens,
    sum(seconds) AS seconds
FROM (
    SELECT unnest(usage, recursive := true) FROM results
    UNION ALL
    SELECT unnest(usage, recursive := true) FROM failures
)
GROUP BY role
ORDER BY seconds DESC, role
