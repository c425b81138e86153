-- Each returned text against every drawn rival that the evidence puts clearly behind it. No seed
-- need be shared. A policy without beliefs goes by the scores of two images or more.
-- The margin is in requirements, so that it asks no more of a long prompt than of a short one.
SELECT key, own.text AS chosen, rival.text AS rejected,
    coalesce(own.expected_gain - rival.expected_gain, own.score - rival.score) AS gain
FROM results
JOIN candidates AS own USING (key, candidate)
JOIN candidates AS rival USING (key)
-- Its own images must show the gap too, or a good text would lose only for being drawn less.
WHERE rival.score < own.score AND (own.score - rival.score) * len(questions) >= $margin
    AND (rival.expected_gain IS NOT NULL OR rival.images >= 2)
    AND gain > 0 AND gain * len(questions) >= $margin
    -- An original wins only over a rewrite that is surely no better.
    AND (results.candidate > 0 OR rival.p_better <= 1 - $sure)
ORDER BY key, rival.candidate
