"""Launch an evaluation, of a run or of a bare catalog."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from genpilot.agents.rendering import check_templates, fingerprint
from genpilot.configs.load import load_settings, suggest
from genpilot.configs.settings import Settings
from genpilot.evaluation.figures import Evaluation, read_evaluation, write_hard_prompts
from genpilot.evaluation.items import Examiner, Source, benchmark_of, sources
from genpilot.evaluation.job import EvaluationJob
from genpilot.evaluation.questions import QuestionSet, read_question_file
from genpilot.evaluation.records import Benchmark, EvaluationManifest, Setup
from genpilot.evaluation.tables import CHOICES, EVALUATIONS
from genpilot.io import manifest
from genpilot.io.catalog import open_catalog
from genpilot.io.launches import LAUNCH, remember_launch, stored_settings
from genpilot.io.plan import PLANS
from genpilot.io.snapshot import ALL, Listing, listing_of, their_columns, write_snapshot
from genpilot.io.storage import SNAPSHOT, Folder
from genpilot.models.loading import OpenModels
from genpilot.pipeline.aggregate import aggregate
from genpilot.pipeline.check import open_checked
from genpilot.pipeline.launch import OnProgress, execute
from genpilot.pipeline.options import beam_options, fleet_of
from genpilot.pipeline.planning import planned, upload
from genpilot.pipeline.prepare import check_folder, describe, inspect, package_versions, settings_of
from genpilot.ports import UsageError
from genpilot.records import key_of
from genpilot.transforms.faults import storage_faults

READING = ("decompose", "question")  # The roles that write a checklist.


@dataclass(frozen=True)
class Evaluator:
    """Scores rows into a run's folder. `searched` has the settings of its search, if it had one.

    `revisions` are the commits to use, by the model's name and the revision that it was asked at.
    """

    run: Folder
    settings: Settings
    benchmark: Benchmark
    question_sets: Sequence[QuestionSet] | None = None
    searched: Settings | None = None
    revisions: Mapping[tuple[str, str | None], str] = field(default_factory=dict)
    sample: int | None = None
    beam_args: Sequence[str] = ()
    on_progress: OnProgress | None = None
    open_models: OpenModels = open_checked

    @property
    def asks(self) -> bool:
        """Whether the agent writes the questions that no search and no benchmark has given."""
        return self.benchmark == "own" and not self.searched

    @property
    def roles(self) -> list[str]:
        surveys = bool(self.settings.seat("judge").together)
        return ["answer", *["survey"] * surveys, *READING * self.asks]

    def setup(self, choosing: bool = False) -> Setup:
        settings, searched = self.settings, self.searched
        judge, used = settings.judge or settings.agent, self.roles
        roles = {name: role for name, role in settings.identity()["roles"].items() if name in used}
        return Setup(
            benchmark=self.benchmark,
            questions=key_of(repr(self.question_sets)) if self.question_sets else None,
            generator=settings.generator.identity(),
            judge=judge.identity(),
            own_judge=bool(searched and judge.model == (searched.judge or searched.agent).model),
            seed=settings.seed,
            agent=settings.agent.identity() if judge.factory or self.asks else None,
            roles=roles or None,
            sample=self.sample,
            choosing=choosing or None,
        )

    def score(self, rows: Iterable[Source], choosing: bool = False) -> Folder:
        """Run the job, or what is left of it, and return its folder."""
        setup = self.setup(choosing)
        folder = self.run / f"{CHOICES if choosing else EVALUATIONS}/{setup.name}"
        cast = "generator", "judge", *["agent"] * self.asks
        settings = EvaluationJob.settled(self.settings).only(*cast)
        options = beam_options(self.beam_args, folder.url, settings)
        asked = {name: (model.model, model.revision) for name, model in settings.models().items()}
        revisions = {
            name: self.revisions[own] for name, own in asked.items() if own in self.revisions
        }
        if stored := manifest.read_provenance(folder, EvaluationManifest):
            revisions |= _by_section(stored, settings)
        found = EvaluationManifest(
            settings=setup,
            templates=fingerprint(*self.roles),
            packages=package_versions(),
            **inspect(settings, revisions, fleet_of(options)),
        )
        manifest.check(folder, found)
        job = EvaluationJob(folder.absolute, settings, found, self.open_models)
        listing = Examiner(self.benchmark, self.question_sets, self.asks).listing(rows)
        with planned(job, listing, ALL, fleet_of(options)) as prepared:
            execute(prepared, options, self.on_progress)
        with storage_faults(job):
            manifest.claim(folder, found)
        return folder


def evaluate(
    output: str | Path,
    configs: Sequence[str | Path] = (),
    values: Mapping[str, Any] | None = None,
    *,
    questions: str | Path | None = None,
    catalog: str | Path | None = None,
    prompt_column: str | None = None,
    rewrite_column: str | None = None,
    encoding: str | None = None,
    sample: int | None = None,
    hard_to: str | Path | None = None,
    hard_under: float = 0.81,
    beam_args: Sequence[str] = (),
    on_progress: OnProgress | None = None,
    open_models: OpenModels = open_checked,
) -> Evaluation:
    """Score each prompt and its rewrite on unseen seeds. `configs` and `values` change the run's.

    With a `catalog`, `output` needs no search: its rows are scored as they are, with any rewrites
    in `rewrite_column`. `questions` is a file in DPG-Bench's columns. Without one, GenEval's
    metadata is used if it is there, or else the agent's questions. `sample` takes so many prompts
    at random. `hard_to` gets those whose originals score under `hard_under` on four more seeds.
    """
    run, question_sets = Folder(output), read_question_file(str(questions)) if questions else None
    ports: dict[str, Any] = {"beam_args": beam_args, "on_progress": on_progress}
    ports |= {"open_models": open_models, "question_sets": question_sets, "sample": sample}

    def score(evaluator: Evaluator, rows: Callable[[], Iterable[Source]]) -> Folder:
        folder = evaluator.score(rows())
        if hard_to:
            originals = (replace(row, optimized_prompt=row.prompt) for row in rows())
            write_hard_prompts(evaluator.score(originals, choosing=True), hard_under, str(hard_to))
        return folder

    if catalog:
        settings = load_settings(configs, values)
        source = open_catalog(str(catalog), prompt_column, encoding, settings.columns)
        if rewrite_column and rewrite_column not in (names := source.schema.names):
            raise UsageError(
                f"{catalog} has no column {rewrite_column}.{suggest(rewrite_column, names)}"
            )
        with enrolled(run, listing_of(source, rewrite_column), settings) as staged:
            evaluator = Evaluator(
                run, settings, benchmark_of(source.schema, question_sets), **ports
            )
            folder = score(evaluator, lambda: given_rows(staged, sample))
    else:
        if not run.exists(SNAPSHOT):
            raise UsageError(f"{run.url} is no run's folder. To score a catalog, add --output DIR.")
        earlier, settings = settings_of(run), settings_of(run, configs, values)
        _check_code(run, settings, configs, values)
        made, launched = manifest.require_manifest(run), run.names(PLANS)
        searched, commits = (
            earlier if launched and made.job == "search" else None,
            commits_of(made, earlier),
        )
        benchmark = benchmark_of(their_columns(run)[0], question_sets)
        evaluator = Evaluator(
            run, settings, benchmark, searched=searched, revisions=commits, **ports
        )
        folder = score(evaluator, lambda: (sources if launched else given_rows)(run, sample))
    aggregate(run)
    return read_evaluation(folder)


@contextmanager
def enrolled(run: Folder, listing: Listing, settings: Settings) -> Iterator[Folder]:
    """A stand-in for the folder of an unsearched catalog. It is copied there on success."""
    check_templates(settings)
    check_folder(run)
    if run.names(PLANS):
        raise UsageError(f"{run.url} holds a search. Evaluate it alone, or give another --output.")
    with tempfile.TemporaryDirectory() as scratch:
        write_snapshot(listing, ALL, Path(scratch, SNAPSHOT))
        manifest.claim(staged := Folder(scratch), describe(staged, settings))
        remember_launch(staged, settings, None)
        yield staged
        for name in (SNAPSHOT, LAUNCH, manifest.MANIFEST):
            upload(run, name, Path(scratch, name))


def given_rows(run: Folder, sample: int | None) -> Iterator[Source]:
    """Of a folder without a search, in which no row is waiting for one."""
    return (
        replace(row, status="given") if row.status == "pending" else row
        for row in sources(run, sample)
    )


def commits_of(made: manifest.Provenance, settings: Settings) -> dict[tuple[str, str | None], str]:
    models = {name: model for name, model in settings.models().items() if name in made.revisions}
    return {(model.model, model.revision): made.revisions[name] for name, model in models.items()}


def _by_section(stored: EvaluationManifest, settings: Settings) -> dict[str, str]:
    """Format 1 filed the judge's commit under "agent"."""
    if stored.format_version > 1 or "agent" not in stored.revisions:
        return stored.revisions
    return stored.revisions | {settings.seated("judge"): stored.revisions["agent"]}


def _check_code(
    run: Folder, given: Settings, configs: Sequence[str | Path], values: Mapping[str, Any] | None
) -> None:
    """A folder may come from someone else, so it never chooses code to run."""
    stored = stored_settings(run)
    for name, key in (("generator", "factory"), ("judge", "factory"), ("generator", "workflow")):
        base = deepcopy(stored)
        if (base[name] or {}).pop(key, None):
            own = getattr(given.models().get(name), key, None)
            if own != getattr(load_settings(configs, values, base).models().get(name), key, None):
                value = own if key == "factory" else "FILE"
                raise UsageError(
                    f"{run.url} was made with a {name}.{key}, and a folder never chooses code to "
                    f"run. If you trust it, add --set {name}.{key}={value}."
                )
