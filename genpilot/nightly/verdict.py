"""What a night's evaluation, and any official results in its folder, come to."""

import pyarrow as pa
import pyarrow.compute as pc

from genpilot.evaluation.compare import Contrast, compare, gap_in
from genpilot.evaluation.figures import read_evaluation, read_marks
from genpilot.evaluation.official import NAMES, official_marks
from genpilot.evaluation.records import Benchmark
from genpilot.evaluation.statistics import figures
from genpilot.evaluation.tables import find_evaluation
from genpilot.nightly.root import Night, Root, Scores

FALLS, RISES = 8, 4  # Of the prompts that moved, so many are kept for the page.


def judge_night(root: Root, date: str, name: str, baseline: Night | None, searched: int) -> Night:
    """`name` is the evaluation's. A fall among the prompts that were scored outranks a gap."""
    run = root.folder / date
    evaluation = read_evaluation(folder := find_evaluation(run, name))
    found = (
        compare(root.folder / baseline.date, run, baseline.evaluation, name) if baseline else None
    )
    scores = {"judge": _scores(read_marks(folder), evaluation.benchmark, found)}
    gaps = [evaluation.gap] if evaluation.gap else []
    for evaluator, marks in official_marks(run, name).items():
        scores[evaluator] = _scores(
            marks, evaluator, found.official.get(evaluator) if found else None
        )
        gaps += [f"{gap}, by {NAMES[evaluator]}"] if (gap := gap_in(marks)) else []
    moved, regressions = (found.prompts, found.regressions) if found else ([], [])
    return Night(
        date=date,
        status="regression" if regressions else "unscored" if gaps else "ok",
        baseline=baseline.date if baseline else None,
        evaluation=name,
        generator=evaluation.generator,
        regressions=regressions,
        gaps=gaps,
        differences=found.differences if found else [],
        notes=evaluation.remarks("are left out"),
        scores=scores,
        moved=moved[:FALLS] + moved[FALLS:][-RISES:],
        searched=searched,
    )


def _scores(marks: pa.Table, benchmark: Benchmark, contrast: Contrast | None) -> Scores:
    """Over the prompts that were scored: a zero for the others would show as a fall."""
    own = Scores(
        figures=figures(marks.filter(pc.field("scored")), benchmark),
        paired=pc.all(marks["paired"]).as_py(),
    )
    if contrast:
        own.changes = {"original": contrast.originals, "optimized": contrast.figures}
        own.fallen = contrast.fallen
    return own
