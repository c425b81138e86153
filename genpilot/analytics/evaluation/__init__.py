"""What to evaluate, and the figures that come of it."""
