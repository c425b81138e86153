"""The policies: what to draw next, when to stop, and what to return."""
