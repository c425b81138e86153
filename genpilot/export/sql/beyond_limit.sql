-- How many prompts the latest launch's --limit left out.
SELECT count(DISTINCT key) FROM catalog ANTI JOIN (FROM catalog WHERE wanted) USING (key)
