"""Train a rewriter on what searches found. It needs the extra `train`."""
