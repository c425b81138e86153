"""Two runs' originals and rewrites, on the prompts that both scored."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from genpilot.analytics.queries import records
from genpilot.evaluation import sql
from genpilot.evaluation.figures import read_evaluation, read_marks, too_many_unscored
from genpilot.evaluation.official import NAMES, Evaluator, official_marks
from genpilot.evaluation.records import OVERALL, Benchmark
from genpilot.evaluation.statistics import Figure, figures
from genpilot.evaluation.tables import find_evaluation, manifest_of
from genpilot.io.database import connect
from genpilot.io.manifest import differences, require_manifest
from genpilot.io.storage import Folder
from genpilot.ports import UsageError

# The chances of a false alarm: from each side's average, which mostly move together, and from all
# the categories of both. A broken checkpoint shows in the average, so that gets the most.
ON_AVERAGE, ON_CATEGORIES = 0.018, 0.012
LEAST_PROMPTS = 5  # A bootstrap over fewer cannot see the noise.


@dataclass(frozen=True)
class Change:
    """The scores are the rewrites'. The originals' are None if an evaluator was not given them."""

    key: str
    prompt: str
    score_a: float
    score_b: float
    original_a: float | None
    original_b: float | None
    optimized_a: str
    optimized_b: str
    net: float


@dataclass(frozen=True)
class Contrast:
    """`figures` are the rewrites'. In each, `before` is the first run and `after` the second.

    The categories that fell beyond the noise are in `fallen`, by side.
    """

    figures: list[Figure]
    originals: list[Figure]
    level: float
    fallen: dict[str, list[str]]
    prompts: list[Change]
    only_in_a: int
    only_in_b: int

    @property
    def alarms(self) -> list[str]:
        return [
            *self.fallen["optimized"],
            *(f"{c} of the originals" for c in self.fallen["original"]),
        ]


@dataclass(frozen=True)
class Comparison(Contrast):
    """`regressions` has the alarms of our judge and of the `official` evaluators.

    `gaps` says what is too incomplete to stand for its run.
    """

    official: dict[Evaluator, Contrast]
    regressions: list[str]
    gaps: list[str]
    generators: tuple[str, str]
    differences: list[str]


def compare(a: Folder, b: Folder, evaluation_a: str | None, evaluation_b: str | None) -> Comparison:
    folders = find_evaluation(a, evaluation_a), find_evaluation(b, evaluation_b)
    first, second = evaluations = list(map(read_evaluation, folders))
    if first.benchmark != second.benchmark:
        raise UsageError(
            f"The evaluations use different questions ({first.benchmark} and "
            f"{second.benchmark}). Evaluate both runs in the same way."
        )
    gaps = []
    for folder, evaluation in zip(folders, evaluations, strict=True):
        if evaluation.unfinished:
            raise UsageError(f"{folder.url} is unfinished. Run 'genpilot evaluate' again.")
        gaps += [f"{folder.url}: {evaluation.gap}"] * bool(evaluation.gap)
    theirs = official_marks(a, first.id), official_marks(b, second.id)
    shared = [name for name in theirs[0] if name in theirs[1]]
    judges = 1 + len(shared)
    own = contrast(read_marks(folders[0]), read_marks(folders[1]), first.benchmark, judges)
    if not (own.figures or gaps):
        raise UsageError(f"{a.url} and {b.url} have no evaluated prompt in common.")
    official = {name: contrast(theirs[0][name], theirs[1][name], name, judges) for name in shared}
    for run, marks in zip((a, b), theirs, strict=True):
        gaps += [f"{run.url}, by {NAMES[n]}: {gap}" for n in shared if (gap := gap_in(marks[n]))]
    alarms = (f"{alarm}, by {NAMES[name]}" for name in shared for alarm in official[name].alarms)
    return Comparison(
        **vars(own),
        official=official,
        regressions=[*own.alarms, *alarms],
        gaps=gaps,
        generators=(first.generator, second.generator),
        differences=list(differences(_shape(a, folders[0]), _shape(b, folders[1]))),
    )


def contrast(a: pa.Table, b: pa.Table, benchmark: Benchmark, judges: int = 1) -> Contrast:
    """Of two tables of marks. So many `judges` share the false alarms that are allowed."""
    with connect() as database:
        database.register("a", a)
        database.register("b", b)
        database.execute(sql("shared_marks"))
        sides = {
            side: database.sql(
                f"SELECT place, category, weight, {name}_a AS before, {name}_b AS after "
                f"FROM shared WHERE {name}_a + {name}_b IS NOT NULL"
            ).to_arrow_table()
            for side, name in (("original", "original"), ("optimized", "score"))
        }
        changes = [Change(**row) for row in records(database, sql("changes"))]
        ((only_a, only_b),) = database.sql(sql("unshared")).fetchall()
    sizes = Counter(sides["optimized"]["category"].to_pylist())
    # Only an interval's upper end raises an alarm.
    level = 1 - 2 * ON_AVERAGE / judges
    others = 1 - ON_CATEGORIES / judges / max(1, len(sizes) - 1)
    found = {side: figures(marks, benchmark, level, others) for side, marks in sides.items()}
    fallen = {
        side: [f.category for f in own if (f.high or 0) < 0 and sizes[f.category] >= LEAST_PROMPTS]
        for side, own in found.items()
    }
    return Contrast(found["optimized"], found["original"], level, fallen, changes, only_a, only_b)


def gap_in(marks: pa.Table) -> str | None:
    scored = [mark["scored"] for mark in marks.to_pylist() if mark["category"] == OVERALL]
    return too_many_unscored(scored.count(False), len(scored))


def _shape(run: Folder, evaluation: Folder) -> dict[str, Any]:
    """All that shaped a run and its evaluation, with the settings at the top."""
    searched, scored = require_manifest(run).model_dump(), manifest_of(evaluation).model_dump()
    shape = scored["settings"] | {name: scored[name] for name in ("revisions", "weights")}
    return dict(searched.pop("settings") | searched | {"evaluation": shape})
