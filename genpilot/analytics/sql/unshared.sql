SELECT
    (SELECT count(DISTINCT prompt) FROM a ANTI JOIN b USING (prompt)),
    (SELECT count(DISTINCT prompt) FROM b ANTI JOIN a USING (prompt))
