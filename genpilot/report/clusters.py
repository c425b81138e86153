"""A prompt's drawn candidates, placed by the likeness of their wording."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genpilot.io.tables import Row
from genpilot.ngrams import features
from genpilot.records import ORIGINAL

PLOTTED = 60


class Point(NamedTuple):
    """`x` and `y` run from 0 to 1. Clusters count from 1, and 0 is none."""

    candidate: int
    score: float
    cluster: int
    x: float
    y: float


class Chart(NamedTuple):
    points: list[Point]
    drawn: int


def chart(candidates: Sequence[Row], returned: int) -> Chart | None:
    """On the first two principal components of their character n-grams."""
    drawn = [row for row in candidates if row["score"] is not None]
    drawn.sort(key=lambda row: (row["candidate"] not in (ORIGINAL, returned), -row["score"]))
    if len(shown := drawn[:PLOTTED]) < 3:
        return None
    vectors = features([row["text"] for row in shown])
    places = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)[0][:, :2]
    places = (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    clusters = [None, *sorted({row["cluster"] for row in shown} - {None})]
    points = [
        Point(row["candidate"], row["score"], clusters.index(row["cluster"]), x, y)
        for row, (x, y) in zip(shown, places.tolist(), strict=True)
    ]
    return Chart(sorted(points), len(drawn))
