-- The images are those that scored prompts have, and how many of them were withheld or blank.
SELECT
    count(*) FILTER (len(weights) > 0) AS prompts,
    count(*) FILTER (len(weights) = 0) AS uncovered,
    count(*) FILTER (len(weights) > 0 AND results.key IS NULL) AS unscored,
    count(*) FILTER (items.key IS NOT NULL AND results.key IS NULL AND failed.key IS NULL)
        AS unfinished,
    count(*) FILTER (len(weights) > 0 AND status IN ('failed', 'pending')) AS unoptimized,
    count(*) FILTER (len(weights) > 0 AND optimized_prompt <> source_prompt) AS rewritten,
    coalesce(sum(len(tiles)), 0)::BIGINT AS images,
    coalesce(sum(len([tile FOR tile IN tiles IF len(tile.answers) = 0])), 0)::BIGINT AS withheld
FROM items
LEFT JOIN results USING (key)
LEFT JOIN (SELECT DISTINCT key FROM failures) AS failed USING (key)
