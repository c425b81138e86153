"""Figures by category, each with its count and a paired bootstrap interval for its gain."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genpilot.analytics.queries import records, sql
from genpilot.io.database import Database, connect, load, load_snapshot
from genpilot.io.evaluations import EVALUATION_ITEMS, EVALUATION_TABLES
from genpilot.io.manifest import require_manifest
from genpilot.io.shards import committed
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder, write_file
from genpilot.records import OVERALL, Benchmark

# The order of the paper's tables 1 and 2.
ORDER = (
    *(OVERALL, "global", "entity", "attribute", "relation", "other"),
    *("position", "color_attr", "colors", "single_object", "two_object", "counting"),
)
SNAPSHOT = pa.schema(
    {"row": pa.int64(), "key": pa.string(), "columns": pa.struct(EVALUATION_ITEMS)}
)
CAVEATS = {
    "own": "The questions are those that the search used.",
    "dpg": "Published DPG-Bench scores are judged by mPLUG, and are not comparable with these.",
    "geneval": "This is a vision-language judge's estimate, not GenEval's official score.",
}


@dataclass(frozen=True)
class Figure:
    """On a scale of 0 to 100. `count` is of prompts, or of questions for a category of them."""

    category: str
    count: int
    before: float
    after: float
    low: float | None  # One prompt gives no interval.
    high: float | None

    @property
    def interval(self) -> str:
        return "too few prompts" if self.low is None else f"{self.low:+.1f} to {self.high:+.1f}"

    @property
    def gain(self) -> float:
        return self.after - self.before


@dataclass(frozen=True)
class Evaluation:
    """`unscored` prompts count as 0 on both sides; `unoptimized` ones were drawn as they came."""

    id: str
    benchmark: Benchmark
    judge: str
    own_judge: bool
    prompts: int
    unscored: int
    unfinished: int
    unoptimized: int
    figures: list[Figure]

    @property
    def notes(self) -> list[str]:
        """What a reader must know to trust the figures."""
        whose = ", the search's own judge, which may flatter the rewrites" * self.own_judge
        notes = [f"Judged by {self.judge}{whose}.", CAVEATS[self.benchmark]]
        if self.unoptimized:
            notes.append(f"{self.unoptimized:,} failed or pending prompts count as not rewritten.")
        if self.unscored:
            notes.append(f"{self.unscored:,} prompts could not be scored, and count as 0.")
        return notes


@contextmanager
def open_evaluation(folder: Folder) -> Iterator[Database]:
    """A database with the evaluation's tables, and the views `items` and `marks`."""
    with connect() as database:
        shards = committed(folder)
        for name, columns in {"results": ("key", "rates", "tiles"), "failures": ("key",)}.items():
            schema = pa.schema(map(EVALUATION_TABLES[name].schema.field, columns))
            load(database, name, folder, shards, schema)
        load_snapshot(database, open_snapshot(folder), SNAPSHOT)
        database.execute(sql("marks"))
        yield database


def read_evaluation(folder: Folder) -> Evaluation:
    settings = require_manifest(folder).settings
    with open_evaluation(folder) as database:
        marks = database.sql("SELECT place, category, weight, before, after FROM marks")
        found = figures(marks.to_arrow_table(), settings["benchmark"])
        (counts,) = records(database, sql("evaluation_counts"))
    return Evaluation(
        id=folder.url.rpartition("/")[2],
        benchmark=settings["benchmark"],
        judge=settings["judge"]["model"],
        own_judge=settings["own_judge"],
        figures=found,
        **counts,
    )


def load_scores(run: Database, folder: Folder) -> None:
    """Give a run's database the table `evaluated`, with this evaluation's score for each prompt."""
    with open_evaluation(folder) as database:
        run.register("evaluated", database.sql(sql("evaluated")).to_arrow_table())


def outdated(run: Database, folder: Folder) -> int:
    """How many of the run's prompts are not as the evaluation found them."""
    load_scores(run, folder)
    whole = require_manifest(folder).settings["benchmark"] != "dpg"
    return int(run.execute(sql("outdated"), {"whole": whole}).fetchall()[0][0])


def figures(marks: pa.Table, benchmark: Benchmark, level: float = 0.95) -> list[Figure]:
    """`marks` has a row for each prompt (`place`) and category. Prompts are what is resampled."""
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
        totals = np.tensordot(multiples, sums, 1)
        with np.errstate(invalid="ignore"):
            scores: NDArray[np.float64] = 100 * totals[1:] / totals[0]
        if benchmark == "geneval":  # Its overall score is the plain mean of its tags'.
            scores[:, 0] = np.nanmean(scores[:, 1:], axis=1)
        return scores

    random = np.random.default_rng(0)
    resamples = (
        means(np.bincount(random.integers(count, size=count), minlength=count))
        for _ in range(4_000 if count <= 20_000 else 400)
    )
    gains = [after - before for before, after in resamples]
    low, high = np.nanquantile(gains, [(1 - level) / 2, (1 + level) / 2], axis=0)
    before, after = means(np.ones(count))
    bounds = [
        pair if prompts > 1 else (None, None)
        for prompts, *pair in zip(
            np.count_nonzero(sums[:, 0], axis=0), low.tolist(), high.tolist(), strict=True
        )
    ]
    return [
        Figure(name, int(sums[:, 0, i].sum()), float(before[i]), float(after[i]), *bounds[i])
        for i, name in enumerate(names)
    ]


def write_hard_prompts(folder: Folder, threshold: float, url: str) -> int:
    """Write the prompts whose originals scored under the threshold, with GenEval's metadata."""
    with open_evaluation(folder) as database:
        rows = records(database, sql("hard_prompts"), threshold=threshold)
    lines = [json.dumps(json.loads(row.pop("metadata")) | row) + "\n" for row in rows]
    write_file(url, "".join(lines).encode())
    return len(lines)
