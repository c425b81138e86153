"""`report.html`: one page that opens offline."""

from genpilot.analytics.queries import queries_beside

sql = queries_beside(__file__)
