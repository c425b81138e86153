"""The three stages. Only shard names are shuffled; images stay in the journal until written."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from operator import attrgetter
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from genpilot.io.shards import Shard, commit, read_shard
from genpilot.transforms.faults import reported
from genpilot.transforms.job import Job
from genpilot.transforms.runtime import Outcome, Runtime


class ReadShards(beam.PTransform):
    """The root of the pipeline: the named shards of the job's folder, spread over the workers."""

    def __init__(self, job: Job, shards: Sequence[str]) -> None:
        super().__init__()
        self._job, self._shards = job, shards

    def expand(self, pipeline: Any) -> Any:
        return (
            pipeline
            | beam.Create(self._shards, reshuffle=False).with_output_types(str)
            | beam.Reshuffle()
            | beam.Map(read_prompts, self._job)
        )


class OptimizePrompts(beam.PTransform):
    """Run each prompt's loop to its end, and pass each shard on once its prompts are finished.

    The pilot's steps come first. Each is a side input of the next, which therefore waits for it.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, shards: Any) -> Any:
        job, waits_for = self._job, list[Any]()
        for step in range(job.pilot_steps if job.pilot_shards else 0):
            sampled = shards.pipeline | f"ReadPilot{step}" >> ReadShards(job, job.pilot_shards)
            tried = sampled | f"Pilot{step}" >> beam.ParDo(_Optimize(job, step), *waits_for)
            names = tried | f"NamePilot{step}" >> beam.Map(attrgetter("name"))
            waits_for = [beam.pvalue.AsList(names)]
        return shards | beam.ParDo(_Optimize(job), *waits_for)


class WriteResults(beam.PTransform):
    """Commit each finished shard's tables, and emit its name."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, shards: Any) -> Any:
        return shards | beam.Map(write_results, self._job)


def read_prompts(name: str, job: Job) -> Shard:
    with reported(job):
        return read_shard(job.folder, name)


def write_results(shard: Shard, job: Job) -> str:
    with reported(job):
        commit(job.folder, shard, job.state_type, job.tables)
    return shard.name


class _Optimize(beam.DoFn):
    """Takes the next shard once the last one's prompts have all started, and there is room."""

    def __init__(self, job: Job, pilot_step: int | None = None) -> None:
        self._job, self._pilot_step = job, pilot_step
        self._runtime: Runtime | None = None
        self._running: list[Future[Outcome]] = []

    def setup(self) -> None:
        with reported(self._job):
            self._runtime = Runtime.acquire(self._job)

    def process(self, shard: Shard, *_waited_for: Any) -> Iterator[Shard]:
        assert self._runtime
        started, ended = self._runtime.submit(shard, self._pilot_step)
        self._running.append(ended)
        while not started.done() and ended in self._running:
            yield from self._next_finished(started)

    def finish_bundle(self) -> Iterator[Any]:
        while self._running:
            yield from map(GlobalWindows.windowed_value, self._next_finished())

    def teardown(self) -> None:
        for future in self._running:
            future.cancel()
        # Beam tears down a step that has been idle for a minute, as a worker may be while it waits
        # for the others. To load the models again would take far longer.
        waiting = self._pilot_step is not None and self._job.disposable_workers
        if self._runtime and not waiting:
            self._runtime.release()
            self._runtime = None

    def _next_finished(self, *others: Future[Any]) -> Iterator[Shard]:
        wait([*self._running, *others], return_when=FIRST_COMPLETED)
        for future in [future for future in self._running if future.done()]:
            self._running.remove(future)
            with reported(self._job):
                outcome = future.result()
            # Beam loses counts that are made off its own thread.
            counts = {
                "prompts": outcome.prompts,
                "failures": outcome.failures,
                "images": outcome.cost.images,
                "tokens": outcome.cost.tokens,
            }
            for name, count in counts.items():
                Metrics.counter("genpilot", name).inc(count)
            yield outcome.shard
