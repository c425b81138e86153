-- The audited rewrites' mean gain and its standard error. Each stands for `weight` of its shard's.
WITH prompts AS (
    SELECT DISTINCT key, status FROM outcomes WHERE key IS NOT NULL AND status <> 'pending'
),
pairs AS (
    SELECT audit.after - audit.before AS gain, audit.weight
    FROM results SEMI JOIN prompts USING (key)
    WHERE audit IS NOT NULL
),
pooled AS (
    SELECT count(*) AS n, weighted_avg(gain, weight) AS mean, sum(weight) AS total FROM pairs
)
SELECT
    (SELECT count(*) FROM prompts),
    (SELECT count(*) FROM prompts WHERE status IN ('improved', 'rewritten')),
    n,
    mean,
    (SELECT sqrt(sum((weight * (gain - mean)) ** 2) * n / greatest(n - 1, 1)) / total FROM pairs)
FROM pooled
