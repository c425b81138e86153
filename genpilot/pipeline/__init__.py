"""Launch jobs: check the input, plan, run the Beam graph, and aggregate."""
