"""What is made from the tables: the rewritten catalog, statistics and summaries."""
