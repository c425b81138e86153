"""Run a job from start to end."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from genpilot.analytics.forecast import Forecast, LiveProgress, forecast
from genpilot.analytics.summary import Summary, summarize
from genpilot.configs.settings import Settings
from genpilot.io.manifest import claim
from genpilot.io.progress import Watcher, in_journal
from genpilot.io.shards import committed
from genpilot.io.storage import Folder
from genpilot.models.loading import OpenModels
from genpilot.pipeline.check import open_checked
from genpilot.pipeline.conclude import conclude
from genpilot.pipeline.options import beam_options, fitted, fleet_of, on_dataflow
from genpilot.pipeline.planning import Prepared
from genpilot.pipeline.prepare import launching
from genpilot.ports import JobError
from genpilot.transforms import OptimizePrompts, ReadShards, WriteResults
from genpilot.transforms.faults import storage_faults, take_fault
from genpilot.transforms.job import Job
from genpilot.transforms.searching import SearchJob

OnProgress = Callable[[LiveProgress, int], None]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Estimate:
    """`images` and `tokens` are the most that a run can cost; `tokens` is None without a cap."""

    prompts: int
    images: int
    tokens: int | None
    forecast: Forecast
    beam_options: dict[str, Any]
    graph_bytes: int | None


def run(
    catalog: str | Path,
    output: str | Path,
    settings: Settings,
    *,
    limit: int | None = None,
    sample: int | None = None,
    prompt_column: str | None = None,
    encoding: str | None = None,
    start_from: str | Path | None = None,
    beam_args: Sequence[str] = (),
    detach: bool = False,
    on_progress: OnProgress | None = None,
    open_models: OpenModels = open_checked,
    kind: type[Job] = SearchJob,
) -> Summary:
    """Optimize the catalog's prompts that have no result in `output` yet.

    `limit` takes only the first rows, and `sample` only so many prompts at random.
    `start_from` is an earlier output folder, whose questions, rewrites and playbook are carried.
    `on_progress` is called from another thread, with the progress and the number of prompts to
    do. With `detach`, a Dataflow job is left to run alone. Raises `UsageError` for bad input, and
    `JobError` if the job stops; finished work is kept either way.
    """
    options = beam_options(beam_args, str(output), settings := kind.settled(settings))
    with launching(
        catalog,
        output,
        settings,
        limit=limit,
        sample=sample,
        prompt_column=prompt_column,
        encoding=encoding,
        start_from=start_from,
        fleet=fleet_of(options),
        open_models=open_models,
        kind=kind,
    ) as prepared:
        ended = execute(prepared, options, on_progress, detach)
    job, folder = prepared.job, Folder(output)
    with storage_faults(job):
        if not ended:
            return summarize(folder)
        claim(folder, job.manifest)
        return conclude(folder)


def estimate(
    catalog: str | Path,
    output: str | Path,
    settings: Settings,
    *,
    limit: int | None = None,
    sample: int | None = None,
    prompt_column: str | None = None,
    encoding: str | None = None,
    start_from: str | Path | None = None,
    beam_args: Sequence[str] = (),
    kind: type[Job] = SearchJob,
) -> Estimate:
    """What `run` would do. It loads no model and writes nothing.

    For Dataflow it builds the real job graph offline, and so counts the whole catalog.
    """
    options = beam_options(beam_args, str(output), settings := kind.settled(settings))
    chosen, remote = options.get_all_options(drop_default=True), on_dataflow(options)
    with tempfile.TemporaryDirectory() as empty:
        launch = launching(
            catalog,
            empty if remote else output,
            settings,
            limit=limit,
            sample=sample,
            prompt_column=prompt_column,
            encoding=encoding,
            start_from=start_from,
            fleet=fleet_of(options),
            dry_run=True,
            kind=kind,
        )
        with launch as prepared:
            folder, terms = prepared.job.folder, prepared.terms
        prompts = max(0, prepared.plan.prompts - in_journal(folder, committed(folder)).finished)
        ahead = forecast(folder, terms, prompts, prepared.plan.length, prepared.plan.like)
    graph_bytes = None
    if remote:
        shards = [f"0001-000000-{n:05}" for n in range(-(-prompts // settings.shard_size))]
        pipeline = beam.Pipeline(options=PipelineOptions([], **chosen, dry_run=True, no_auth=True))
        sampled = (
            shards[: -(-prepared.job.sampled(prompts) // settings.shard_size)] if prompts else []
        )
        job = replace(prepared.job, output=str(output), pilot_shards=sampled)
        _build(pipeline, job, shards).run()
        graph_bytes = pipeline.runner.proto_pipeline.ByteSize()
    images, tokens = int(terms.most_images(prompts)), terms.tokens and prompts * terms.tokens
    return Estimate(prompts, images, tokens, ahead, chosen, graph_bytes)


def execute(
    prepared: Prepared,
    options: PipelineOptions,
    on_progress: OnProgress | None = None,
    detach: bool = False,
) -> bool:
    """Run the graph over the plan's shards. Returns False if the job was left running."""
    if not prepared.plan.shards:
        return True
    job = prepared.job
    if on_dataflow(options):
        options, job = fitted(options, job, prepared.plan.prompts)
    with _reporting(prepared, on_progress), _own_errors(job):
        result = _build(beam.Pipeline(options=options), job, prepared.plan.shards).run()
        if on_dataflow(options):
            log.warning("Dataflow job %s has started. It runs on without us.", result.job_id())
            if detach:
                return False
        result.wait_until_finish()
    return True


def _build(pipeline: beam.Pipeline, job: Job, shards: Sequence[str]) -> beam.Pipeline:
    _ = pipeline | ReadShards(job, shards) | OptimizePrompts(job) | WriteResults(job)
    return pipeline


@contextmanager
def _own_errors(job: Job) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if fault := take_fault(job):
            raise fault from None
        if "Dataflow" in type(error).__name__:
            raise JobError(f"The Dataflow job failed: {error}") from None
        raise


@contextmanager
def _reporting(prepared: Prepared, on_progress: OnProgress | None) -> Iterator[None]:
    if on_progress is None:
        yield
        return
    folder, plan = prepared.job.folder, prepared.plan
    watcher, ended = Watcher(folder, plan.shards), threading.Event()

    def report() -> float:
        started = time.monotonic()
        with suppress(OSError):  # The job itself reports failing storage.
            progress = watcher.poll()
            unfinished = plan.prompts - progress.finished
            left = forecast(folder, prepared.terms, unfinished, plan.length, plan.like)
            on_progress(LiveProgress(**vars(progress), left=left), plan.prompts)
        return time.monotonic() - started

    def watch() -> None:
        # Watching takes at most a twentieth of the time, however large the job.
        while not ended.wait(max(1, 20 * report())):
            pass

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(5)
    report()
