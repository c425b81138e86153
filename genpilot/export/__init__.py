"""Take a run away in another form: a catalog, a training set, or a benchmark's images."""

from genpilot.analytics.queries import queries_beside

sql = queries_beside(__file__)
