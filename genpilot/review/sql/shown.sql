-- What the cards of some rows need, beside their prompts' tables.
WITH chosen AS MATERIALIZED (FROM rows WHERE row IN (SELECT unnest($rows::BIGINT[])))
SELECT row + 1 AS number, chosen.key, chosen.shard, status, copies, cells,
    coalesce(prompt, '') AS prompt,
    (SELECT arg_max(message, shard) FROM failures WHERE failures.key = chosen.key) AS failure
FROM chosen
JOIN catalog USING (row)
JOIN theirs USING (row)
