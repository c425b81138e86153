"""`genpilot nightly`: each night's figures against a baseline's, and their history."""

from genpilot.analytics.queries import queries_beside

sql = queries_beside(__file__)
