"""`genpilot review`: a local page on which to accept, decline or edit each rewrite."""

from genpilot.analytics.queries import queries_beside

sql = queries_beside(__file__)
