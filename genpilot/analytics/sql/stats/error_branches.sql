-- Which branch of the diagnosis found each error: the questions, the caption, or both.
SELECT "group", pattern, branch, count(*) AS errors, avg(fixed::INTEGER) AS share_fixed
FROM errors
JOIN groups USING (key)
GROUP BY ALL
ORDER BY "group", pattern, branch
