-- The audit of each prompt that the catalog still has.
SELECT audit.* FROM results SEMI JOIN catalog USING (key) WHERE audit IS NOT NULL ORDER BY key
