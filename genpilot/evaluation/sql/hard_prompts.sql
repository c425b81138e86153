SELECT item AS id, prompt, before AS score, metadata
FROM marks
JOIN (SELECT place, metadata FROM items) USING (place)
WHERE category = 'average' AND scored AND before < $threshold
ORDER BY place
