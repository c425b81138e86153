"""Score prompts and their rewrites on unseen seeds, and compare the figures."""

from genpilot.analytics.queries import queries_beside

sql = queries_beside(__file__)
