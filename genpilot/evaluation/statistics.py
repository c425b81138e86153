"""Figures by category, each with its count and its intervals from a paired bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from genpilot.evaluation.records import OVERALL, Benchmark

Span = tuple[float, float]
# The order of the paper's tables 1 and 2.
ORDER = (
    *(OVERALL, "global", "entity", "attribute", "relation", "other"),
    *("position", "color_attr", "colors", "single_object", "two_object", "counting"),
)


@dataclass(frozen=True)
class Figure:
    """On a scale of 0 to 100. `count` is of prompts, or of questions for a category of them.

    `low` and `high` bound the gain, and the spans each side. One prompt gives no interval.
    """

    category: str
    count: int
    before: float
    after: float
    low: float | None
    high: float | None
    before_span: Span | None
    after_span: Span | None

    @property
    def interval(self) -> str:
        return "too few prompts" if self.low is None else f"{self.low:+.1f} to {self.high:+.1f}"

    @property
    def gain(self) -> float:
        return self.after - self.before


def figures(
    marks: pa.Table, benchmark: Benchmark, level: float = 0.95, others: float | None = None
) -> list[Figure]:
    """`marks` has a row for each prompt (`place`) and category. Prompts are what is resampled.

    The intervals are at `level`, or for all but the average, at the level of the `others`.
    """
    if not len(marks):
        return []
    known = set(marks["category"].unique().to_pylist())
    names = [name for name in ORDER if name in known] + sorted(known.difference(ORDER))
    columns = pc.index_in(marks["category"], pa.array(names)).to_numpy()
    _, rows = np.unique(marks["place"].to_numpy(), return_inverse=True)
    count = rows.max() + 1
    sums = np.zeros((count, 3, len(names)))
    weight = marks["weight"].to_numpy()
    for layer, values in enumerate((1, marks["before"].to_numpy(), marks["after"].to_numpy())):
        sums[rows, layer, columns] = weight * values

    def means(multiples: NDArray[Any]) -> NDArray[np.float64]:
        """By resample, then before, after and gain, then category."""
        totals = np.tensordot(multiples, sums, 1)
        with np.errstate(invalid="ignore"):
            scores = 100 * totals[:, 1:] / totals[:, :1]
        if benchmark == "geneval":  # Its overall score is the plain mean of its tags'.
            scores[..., 0] = np.nanmean(scores[..., 1:], axis=-1)
        return np.concatenate([scores, np.diff(scores, axis=1)], axis=1)

    random, chances = np.random.default_rng(0), np.full(count, 1 / count)
    blocks, size = (40, 100) if count <= 20_000 else (40, 10)
    resamples = np.concatenate(
        [means(random.multinomial(count, chances, size)) for _ in range(blocks)]
    )
    (whole,), found = means(np.ones((1, count))), []
    for index, name in enumerate(names):
        spans: list[Any] = [None, None, (None, None)]
        if (prompts := int(np.count_nonzero(sums[:, 0, index]))) > 1:
            tail = _tail(level if name == OVERALL else others or level, prompts)
            ends = np.nanquantile(resamples[..., index], [tail, 1 - tail], axis=0)
            spans = list(map(tuple, ends.T.tolist()))
        before, after, _ = whole[:, index].tolist()
        (low, high), weights = spans[2], int(sums[:, 0, index].sum())
        found.append(Figure(name, weights, before, after, low, high, spans[0], spans[1]))
    return found


def _tail(level: float, size: int) -> float:
    """Plain percentiles are too narrow for few prompts. These are widened to Student's t."""
    return float(ndtr(np.sqrt(size / (size - 1)) * stdtrit(size - 1, (1 - level) / 2)))
