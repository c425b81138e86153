"""Where candidates come from, and the guard that they must pass before they are drawn."""
