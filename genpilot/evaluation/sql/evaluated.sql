-- Each item of an evaluation by its key in the run, with the text that was drawn for it.
SELECT source_key AS key, optimized_prompt AS text,
    CASE WHEN scored THEN before END AS before, CASE WHEN scored THEN after END AS after
FROM items
LEFT JOIN (FROM marks WHERE category = 'average') USING (place)
