"""What an evaluation's folder says."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from genpilot.analytics.queries import records
from genpilot.evaluation import sql
from genpilot.evaluation.records import Benchmark
from genpilot.evaluation.statistics import Figure, figures
from genpilot.evaluation.tables import EVALUATION_ITEMS, EVALUATION_TABLES, manifest_of
from genpilot.io.database import Database, connect, load, load_snapshot
from genpilot.io.shards import committed
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder, write_file

SNAPSHOT = pa.schema(
    {"row": pa.int64(), "key": pa.string(), "columns": pa.struct(EVALUATION_ITEMS)}
)
CAVEATS = {
    "own": "The questions are the agent's, as a search uses them.",
    "dpg": "Published DPG-Bench scores are judged by mPLUG, and are not comparable with these.",
    "geneval": "This is a vision-language judge's estimate, not GenEval's official score.",
}
# Past these shares, what is left is no fair sample. Safety filters withhold a few images anyway.
MOST_UNSCORED, MOST_WITHHELD = 0.05, 0.2


@dataclass(frozen=True)
class Evaluation:
    """`unscored` prompts count as 0 on both sides; `unoptimized` ones were drawn as they came.

    The `uncovered` have no questions in the question file, and are not among the `prompts`.
    """

    id: str
    benchmark: Benchmark
    generator: str
    judge: str
    own_judge: bool
    sampled: bool
    prompts: int
    rewritten: int
    uncovered: int
    unscored: int
    unfinished: int
    unoptimized: int
    images: int
    withheld: int
    figures: list[Figure]

    @property
    def notes(self) -> list[str]:
        """What a reader must know to trust the figures."""
        return self.remarks("count as 0")

    def remarks(self, unscored: str) -> list[str]:
        """The notes, for figures in which the prompts that were not scored do this."""
        whose = ", the search's own judge, which may flatter the rewrites" * self.own_judge
        notes = [
            f"Drawn by {self.generator}. Judged by {self.judge}{whose}.",
            CAVEATS[self.benchmark],
        ]
        if self.sampled:
            notes.append(f"It is of a random sample of {self.prompts + self.uncovered:,} prompts.")
        if self.uncovered:
            notes.append(
                f"{self.uncovered:,} of the catalog's {self.uncovered + self.prompts:,} prompts "
                "have no questions in the question file, and are left out."
            )
        if self.unoptimized:
            notes.append(f"{self.unoptimized:,} failed or pending prompts count as not rewritten.")
        if self.unscored:
            notes.append(f"{self.unscored:,} prompts could not be scored, and {unscored}.")
        if self.withheld:
            notes.append(f"{self.withheld:,} images were withheld or blank, and are left out.")
        return notes

    @property
    def gap(self) -> str | None:
        """Why it is too incomplete to stand for its generator, if it is."""
        if self.withheld > MOST_WITHHELD * self.images:
            return f"{self.withheld:,} of {self.images:,} images were withheld or blank"
        return too_many_unscored(self.unscored, self.prompts)


def too_many_unscored(unscored: int, prompts: int) -> str | None:
    said = f"too many unscored prompts: {unscored:,} of {prompts:,}"
    return said if unscored > MOST_UNSCORED * prompts else None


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


def read_marks(folder: Folder) -> pa.Table:
    with open_evaluation(folder) as database:
        return database.sql("FROM marks ORDER BY place, category").to_arrow_table()


def read_evaluation(folder: Folder) -> Evaluation:
    manifest = manifest_of(folder)
    setup = manifest.settings
    with open_evaluation(folder) as database:
        marks = database.sql("SELECT place, category, weight, before, after FROM marks")
        found = figures(marks.to_arrow_table(), setup.benchmark)
        (counts,) = records(database, sql("counts"))
    return Evaluation(
        id=folder.name,
        benchmark=setup.benchmark,
        generator=manifest.generator,
        judge=setup.judge["model"],
        own_judge=setup.own_judge,
        sampled=bool(setup.sample),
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
    sampled = bool(manifest_of(folder).settings.sample)
    return int(run.execute(sql("outdated"), {"sampled": sampled}).fetchall()[0][0])


def write_hard_prompts(folder: Folder, threshold: float, url: str) -> int:
    """Write the prompts whose originals scored under the threshold, with GenEval's metadata."""
    with open_evaluation(folder) as database:
        rows = records(database, sql("hard_prompts"), threshold=threshold)
    lines = [json.dumps(json.loads(row.pop("metadata")) | row) + "\n" for row in rows]
    write_file(url, "".join(lines).encode())
    return len(lines)
