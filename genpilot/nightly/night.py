"""One night, from its catalog to its place in the history."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from genpilot.configs.settings import Settings
from genpilot.evaluation.figures import read_marks
from genpilot.evaluation.items import Source, benchmark_of, sources
from genpilot.evaluation.questions import read_question_file
from genpilot.evaluation.records import OVERALL, SEEDS
from genpilot.evaluation.tables import find_evaluation, manifest_of
from genpilot.io.catalog import Catalog, open_catalog
from genpilot.io.manifest import differences
from genpilot.io.presence import occupied
from genpilot.io.snapshot import Entry, Listing, listing_of
from genpilot.io.storage import Folder
from genpilot.models.loading import OpenModels
from genpilot.nightly.history import write_history
from genpilot.nightly.root import DATE, Night, Root, Standing
from genpilot.nightly.searches import Searcher
from genpilot.nightly.verdict import judge_night
from genpilot.pipeline.check import open_checked
from genpilot.pipeline.evaluate import Evaluator, commits_of, enrolled
from genpilot.pipeline.launch import OnProgress
from genpilot.ports import JobError, UsageError
from genpilot.search.parts import check_search
from genpilot.search.seeds import derive

YARDSTICK = {"benchmark", "questions", "judge", "agent", "roles"}  # What nights must share.


def run_night(
    catalog: str | Path,
    root: str | Path,
    settings: Settings,
    *,
    questions: str | Path | None = None,
    date: str | None = None,
    baseline: str | None = None,
    search_all: bool = False,
    prompt_column: str | None = None,
    encoding: str | None = None,
    beam_args: Sequence[str] = (),
    on_progress: OnProgress | None = None,
    open_models: OpenModels = open_checked,
) -> Night:
    """Run tonight's job, or what is left of it. `baseline` pins a night, for later ones too.

    Raises `JobError` if there is no verdict. A fault after it is the night's `fault`.
    """
    date, nights = date or datetime.date.today().isoformat(), Root(str(root))
    if not DATE.fullmatch(date):
        raise UsageError(f"--date is a day such as 2027-01-31, or 2027-01-31b, and not {date}.")
    check_search(settings)
    source = open_catalog(str(catalog), prompt_column, encoding, settings.columns)
    keys = {
        entry.key for _, entries in listing_of(source).batches for entry in entries if entry.key
    }
    question_sets = read_question_file(str(questions)) if questions else None
    ports: dict[str, Any] = {"beam_args": beam_args, "on_progress": on_progress}
    ports["open_models"], benchmark = open_models, benchmark_of(source.schema, question_sets)
    evaluator = Evaluator(
        nights.folder / date, settings, benchmark, question_sets, searched=settings, **ports
    )
    if against := nights.baseline(date, baseline):
        evaluator = _held_to(evaluator, nights.folder / against.date, against)
    past = nights.nights()
    if any(night.date == date and night.evaluation != evaluator.setup().name for night in past):
        raise UsageError(f"{date} was scored with other settings. For another, add --date {date}b.")
    learns = not any(night.status == "ok" and night.date < date for night in past)
    searcher = Searcher(nights, source, settings, learns, ports)

    with occupied(nights.folder):
        stood = nights.standing(date)
        new = keys if search_all else keys - stood.prompts.keys()
        standing = searcher.search(f"{date}/search", new, stood)
        with enrolled(evaluator.run, _with_texts(source, standing), settings) as staged:
            name = evaluator.score(_rows(staged, standing)).name
        night = judge_night(nights, date, name, against, len(new))
        nights.record(night)
        if baseline:
            nights.pin(baseline)
        if any(scores.fallen.get("original") for scores in night.scores.values()):
            nights.take_back(date)  # Nothing is tuned for a checkpoint that is itself broken.
        else:
            nights.hand_on(date, standing, final=False)
            try:
                lapsed = _lapsed(evaluator, night, standing, keys - new)
                harmless = {key for key, loss in lapsed.items() if loss < 1 / SEEDS}
                repaired = searcher.search(f"{date}/repair", lapsed, standing, harmless)
                nights.hand_on(date, repaired, final=True)
                night.searched_again = len(lapsed)
            except JobError as error:
                night.fault = str(error)
            nights.record(night)
        write_history(nights)
    return night


def _held_to(evaluator: Evaluator, run: Folder, baseline: Night) -> Evaluator:
    """With the baseline's very judge. Only the generator may change from night to night."""
    theirs = manifest_of(find_evaluation(run, baseline.evaluation))
    old, new = (s.model_dump(include=YARDSTICK) for s in (theirs.settings, evaluator.setup()))
    if changes := "".join(f"\n  {line}" for line in differences(old, new)):
        raise UsageError(
            f"Tonight would be scored otherwise than the baseline, {baseline.date}:{changes}\n"
            "Use its settings and questions, or start another --output."
        )
    return replace(evaluator, revisions=commits_of(theirs, evaluator.settings.only("judge")))


def _with_texts(source: Catalog, standing: Standing) -> Listing:
    def entry(own: Entry) -> Entry:
        stand = standing.prompts.get(own.key or "")
        return own._replace(rewrite=stand.text) if stand else own

    listing = listing_of(source)
    return listing._replace(batches=((b, list(map(entry, own))) for b, own in listing.batches))


def _rows(run: Folder, standing: Standing) -> Iterator[Source]:
    for row in sources(run):
        stand = standing.prompts.get(row.key)
        yield replace(row, status="given", questions=stand.questions) if stand else row


def _lapsed(
    evaluator: Evaluator, night: Night, standing: Standing, old: set[str]
) -> dict[str, float]:
    """The loss of each rewrite that no longer beats its original, on seeds of tonight's alone.

    To choose by the figures' own seeds would keep the lucky, and the figures would creep upwards.
    """
    rows = _rows(evaluator.run, standing)
    rewritten = [row for row in rows if row.key in old and row.optimized_prompt != row.prompt]
    unchanged = night.baseline and not night.moved
    if unchanged or night.gaps or not rewritten:
        return {}
    seed = derive(evaluator.settings.seed, night.date)
    chooser = replace(evaluator, settings=evaluator.settings.model_copy(update={"seed": seed}))
    marks = read_marks(chooser.score(rewritten, choosing=True)).to_pylist()
    wholes = (mark for mark in marks if mark["category"] == OVERALL and mark["scored"])
    losses = {mark["key"]: mark["before"] - mark["after"] for mark in wholes if mark["after"] < 1}
    return {key: round(loss, 6) for key, loss in losses.items() if loss >= 0}
