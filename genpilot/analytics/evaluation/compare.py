"""Two runs' rewrites, on the prompts that both evaluated."""

from collections import Counter
from dataclasses import dataclass

from genpilot.analytics.evaluation.figures import Figure, figures, open_evaluation
from genpilot.analytics.queries import records, sql
from genpilot.io.database import connect
from genpilot.io.evaluations import find_evaluation
from genpilot.io.manifest import differences, require_manifest
from genpilot.io.storage import Folder
from genpilot.ports import UsageError

FALSE_ALARMS = 0.05
# A bootstrap over fewer prompts cannot see the noise.
LEAST_PROMPTS = 5


@dataclass(frozen=True)
class Change:
    prompt: str
    score_a: float
    score_b: float
    optimized_a: str
    optimized_b: str


@dataclass(frozen=True)
class Comparison:
    """Each figure's `before` is the first run's, and its `after` the second's."""

    figures: list[Figure]
    level: float
    regressions: list[str]
    prompts: list[Change]
    only_in_a: int
    only_in_b: int
    differences: list[str]


def compare(a: Folder, b: Folder, evaluation_a: str | None, evaluation_b: str | None) -> Comparison:
    evaluations = find_evaluation(a, evaluation_a), find_evaluation(b, evaluation_b)
    first, second = (require_manifest(folder).settings for folder in evaluations)
    if first["benchmark"] != second["benchmark"]:
        raise UsageError(
            f"The evaluations use different questions ({first['benchmark']} and "
            f"{second['benchmark']}). Evaluate both runs in the same way."
        )
    with connect() as database:
        for name, folder in zip("ab", evaluations, strict=True):
            with open_evaluation(folder) as source:
                if records(source, sql("evaluation_counts"))[0]["unfinished"]:
                    raise UsageError(f"{folder.url} is unfinished. Run 'genpilot evaluate' again.")
                database.register(name, source.sql("FROM marks").to_arrow_table())
        database.execute(sql("shared_marks"))
        marks = database.sql("FROM shared").to_arrow_table()
        changes = [Change(**row) for row in records(database, sql("changes"))]
        ((only_a, only_b),) = database.sql(sql("unshared")).fetchall()
    if not len(marks):
        raise UsageError(f"{a.url} and {b.url} have no evaluated prompt in common.")
    # Any category can raise the alarm, so each gets a share of the false alarms allowed.
    level = 1 - FALSE_ALARMS / len(marks["category"].unique())
    found = figures(marks, first["benchmark"], level)
    enough = Counter(marks["category"].to_pylist())
    runs = [require_manifest(folder).model_dump() for folder in (a, b)]
    judges = [
        {"evaluation": {"judge": s["judge"], "questions": s["questions"]}} for s in (first, second)
    ]
    old, new = (run.pop("settings") | run | judge for run, judge in zip(runs, judges, strict=True))
    return Comparison(
        figures=found,
        level=level,
        regressions=[
            f.category for f in found if (f.high or 0) < 0 and enough[f.category] >= LEAST_PROMPTS
        ],
        prompts=changes,
        only_in_a=only_a,
        only_in_b=only_b,
        differences=list(differences(old, new)),
    )
