-- Each item of an evaluation, with the number of images that one side of it has.
SELECT key, source_key, item, source_row, source_prompt AS prompt, items.optimized_prompt, status, metadata,
    coalesce(len([tile FOR tile IN tiles IF tile.side = $side AND len(tile.answers) > 0]), 0)
        AS images
FROM items
LEFT JOIN results USING (key)
ORDER BY place
