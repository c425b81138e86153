SELECT row, CASE
    WHEN overruled AND decision = 'original' THEN 'The reviewer kept the original.'
    WHEN overruled AND decision = 'runner_up' THEN 'The reviewer chose a runner-up.'
    WHEN overruled THEN 'The reviewer wrote this text.'
    WHEN results.key IS NOT NULL THEN coalesce(results.reason, 'Its search ended with: ' || stop_reason || '.')
    ELSE message
END AS reason
FROM shipped
LEFT JOIN results USING (key)
LEFT JOIN (SELECT key, arg_max(message, shard) AS message FROM failures GROUP BY key) USING (key)
