"""Evaluate a run, on the same graph, journal and models."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from genpilot.analytics.aggregate import aggregate
from genpilot.analytics.evaluation.figures import Evaluation, read_evaluation
from genpilot.analytics.evaluation.items import benchmark_of, items
from genpilot.analytics.evaluation.questions import read_question_file
from genpilot.configs.load import load_settings
from genpilot.configs.settings import EVALUATION_SEEDS, Settings
from genpilot.io.evaluations import EVALUATIONS
from genpilot.io.launches import stored_settings
from genpilot.io.manifest import claim, read_manifest, require_manifest
from genpilot.io.storage import Folder
from genpilot.models.keys import key_variable
from genpilot.models.loading import OpenModels
from genpilot.models.loading import open_models as real_models
from genpilot.models.preflight import check_endpoints, check_hardware
from genpilot.pipeline.launch import OnProgress, execute
from genpilot.pipeline.options import beam_options, fleet_of, on_dataflow
from genpilot.pipeline.planning import planned
from genpilot.pipeline.prepare import describe, settings_of
from genpilot.ports import UsageError
from genpilot.records import key_of
from genpilot.transforms.job import EvaluationJob
from genpilot.transforms.runtime import storage_faults


def evaluate(
    output: str | Path,
    configs: Sequence[str | Path] = (),
    values: Mapping[str, Any] | None = None,
    *,
    questions: str | Path | None = None,
    beam_args: Sequence[str] = (),
    on_progress: OnProgress | None = None,
    open_models: OpenModels = real_models,
) -> Evaluation:
    """Score each prompt and its rewrite on unseen seeds. `configs` and `values` change the run's.

    `questions` is a file in DPG-Bench's columns. Without one, a GenEval catalog is checked against
    its metadata, and any other against the search's own questions.
    """
    run = Folder(output)
    searched, given = settings_of(run), settings_of(run, configs, values)
    _check_code(run, given, configs, values)
    settings = Settings(
        generator=given.generator,
        agent=given.seat("judge"),
        judge=given.judge if given.judge and given.judge.factory else None,
        roles={name: role for name, role in given.roles.items() if name == "answer"},
        seed=given.seed,
        concurrency=given.concurrency,
        shard_size=given.shard_size,
    )
    question_sets = read_question_file(str(questions)) if questions else None
    judge = settings.judge or settings.agent
    identity = {
        "benchmark": benchmark_of(run, question_sets),
        "questions": key_of(repr(question_sets)) if question_sets else None,
        "generator": settings.generator.identity(),
        "judge": judge.identity(),
        "own_judge": judge.model == (searched.judge or searched.agent).model,
        "seed": settings.seed,
        "seeds": EVALUATION_SEEDS,
    }
    if settings.judge:
        identity["agent"] = settings.agent.identity()
    if settings.roles:
        identity["roles"] = settings.identity()["roles"]
    name = f"{identity['benchmark']}-{key_of(json.dumps(identity, sort_keys=True))[:8]}"
    folder = run / f"{EVALUATIONS}/{name}"
    catalog = items(run, question_sets)
    if next(catalog.batches(), None) is None:
        which = f" that has questions in {questions}" if questions else ""
        raise UsageError(f"{run.url} has no prompt to evaluate{which}.")

    options = beam_options(beam_args, folder.url, settings)
    check_endpoints(settings.models())
    if (real := open_models is real_models) and not on_dataflow(options):
        check_hardware(settings.models())
    if settings.agent.base_url != given.agent.base_url and not on_dataflow(options):
        # The judge sits in the agent's seat here, but the agent's key is for another host.
        seated = settings.agent.model_copy(
            update={"api_key_env": key_variable("judge", settings.agent)}
        )
        settings = settings.model_copy(update={"agent": seated})
    revisions = _same_revisions(run, searched, settings)
    manifest = describe(folder, settings.pinned(revisions), find=real)
    # All that shapes an evaluation is in its name, so one that an earlier release began goes on.
    manifest = read_manifest(folder) or manifest.model_copy(update={"settings": identity})
    job = EvaluationJob(folder.absolute, settings, manifest, open_models)
    with planned(job, catalog, None, fleet_of(options)) as prepared:
        execute(prepared, options, on_progress)
    with storage_faults(job):
        claim(folder, manifest)
        aggregate(run)
        return read_evaluation(folder)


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


def _same_revisions(run: Folder, searched: Settings, settings: Settings) -> dict[str, str]:
    """A model that the search used is evaluated at the commit that the search used."""
    commits, used = require_manifest(run).revisions, searched.models()
    by_model = {(used[name].model, used[name].revision): commit for name, commit in commits.items()}
    return {
        name: by_model[model.model, model.revision]
        for name, model in settings.models().items()
        if (model.model, model.revision) in by_model
    }
