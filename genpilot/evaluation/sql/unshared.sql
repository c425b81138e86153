SELECT
    (SELECT count(DISTINCT key) FROM a ANTI JOIN b USING (key)),
    (SELECT count(DISTINCT key) FROM b ANTI JOIN a USING (key))
