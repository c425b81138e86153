"""The one event loop of a worker process, with its models. Every prompt's loop runs on it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar

from genpilot.io.journal import JOURNAL, PromptJournal
from genpilot.io.manifest import claim
from genpilot.io.shards import Shard, committed, is_committed
from genpilot.ports import Models, PromptError
from genpilot.records import Failure, Usage, Work
from genpilot.transforms.breaker import Breaker
from genpilot.transforms.clock import Clock
from genpilot.transforms.faults import storage_faults
from genpilot.transforms.job import Job, Step

THREADS = 32  # For storage and for encoding images.


@dataclass(frozen=True)
class Outcome:
    """A shard whose prompts are all finished, and what this attempt did towards that."""

    shard: Shard
    prompts: int = 0
    failures: int = 0
    cost: Usage = Usage()  # noqa: RUF009

    @classmethod
    def of(cls, shard: Shard, done: Sequence[Work]) -> "Outcome":
        failures = sum(work.failure is not None for work in done)
        return cls(shard, len(done), failures, sum((work.cost for work in done), Usage()))


class Runtime:
    """DoFn instances of one job share it through `acquire` and `release`."""

    _shared: ClassVar[dict[str, "Runtime"]] = {}
    _lock: ClassVar[threading.Lock] = threading.Lock()

    @classmethod
    def acquire(cls, job: Job) -> "Runtime":
        with cls._lock:
            if job.id not in cls._shared:
                cls._shared[job.id] = cls(job)
            cls._shared[job.id]._users += 1
            return cls._shared[job.id]

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                del self._shared[self._job.id]
                self._close()

    def __init__(self, job: Job) -> None:
        self._job, self._folder, self._users = job, job.folder, 0
        # Claimed with the first work saved, so that a launch which fails on a mistyped setting
        # does not tie the folder to it.
        self._claim = cache(partial(claim, self._folder, job.manifest))
        with storage_faults(job):
            self._crew, self._breaker = job.crew(), Breaker(armed=not committed(self._folder))
        self._slots = asyncio.Semaphore(job.settings.concurrency)
        self._clock = Clock(self._folder, job.id)
        self._stack = AsyncExitStack()
        self._opening: asyncio.Task[Models] | None = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(THREADS))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def submit(
        self, shard: Shard, pilot_step: int | None = None
    ) -> tuple[Future[None], Future[Outcome]]:
        """Returns one future for when there is room for the next shard, and one for its end."""
        started: Future[None] = Future()
        work = self._run(shard, pilot_step, started)
        return started, asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _run(self, shard: Shard, pilot_step: int | None, started: Future[None]) -> Outcome:
        try:
            if await asyncio.to_thread(is_committed, self._folder, shard.name):
                return Outcome(shard)
            step = await asyncio.to_thread(self._crew.take_on, shard, pilot_step)
            if self._job.journaled:
                return await self._work(shard, step, started, finishes=pilot_step is None)
            return await self._dash(shard, step, started)
        except Exception as error:
            # An attempt that commits deletes the journal from under any other.
            if await asyncio.to_thread(is_committed, self._folder, shard.name):
                return Outcome(shard)
            fault = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            raise fault from fault.__cause__

    async def _work(
        self, shard: Shard, step: Step, started: Future[None], finishes: bool
    ) -> Outcome:
        """Take each unfinished prompt through the step. One that fails is finished in any case."""
        items = {item.key: item for item in shard.items}
        journals = {k: PromptJournal(self._folder, shard.name, k, self._claim) for k in items}
        stored, finished = await asyncio.to_thread(self._stored, shard.name, journals)
        ended: list[Work] = []

        async def advance(key: str) -> None:
            self._breaker.started(key)
            state = stored.get(key) or await asyncio.to_thread(self._crew.begin, items[key])
            await self._attempt(step, state, journals[key])
            async with self._breaker.ending(state, journals[key]):
                if finishes or state.failure:
                    ended.append(await asyncio.to_thread(journals[key].finish, state))

        await self._each(advance, [key for key in items if key not in finished], started)
        return Outcome.of(shard, ended)

    async def _dash(self, shard: Shard, step: Step, started: Future[None]) -> Outcome:
        """For items that take a model less time than a journal would take the disk."""
        states = list(map(self._crew.begin, shard.items))

        async def finish(state: Work) -> None:
            self._breaker.started(state.key)
            journal = PromptJournal(self._folder, shard.name, state.key)
            await self._attempt(step, state, journal)
            async with self._breaker.ending(state, journal):
                pass

        await self._each(finish, states, started)
        if not all(state.failure for state in states):
            await asyncio.to_thread(self._claim)
        return Outcome.of(replace(shard, records=tuple(states)), states)

    async def _each(
        self,
        work: Callable[[Any], Coroutine[Any, Any, None]],
        items: Iterable[Any],
        started: Future[None],
    ) -> None:
        async with asyncio.TaskGroup() as group:
            for item in items:
                await self._slots.acquire()
                group.create_task(work(item)).add_done_callback(lambda _: self._slots.release())
            # A worker that took a shard before it had room would keep it from an idle one.
            async with self._slots:
                started.set_result(None)

    async def _attempt(self, step: Step, state: Work, journal: PromptJournal) -> None:
        self._opening = self._opening or asyncio.create_task(self._open())
        try:
            models = await asyncio.shield(self._opening)
            with self._clock.working(state):
                await step(state, models, journal)
        except PromptError as error:
            state.failure = Failure(kind=error.kind, message=str(error))

    def _stored(
        self, shard: str, journals: Mapping[str, PromptJournal]
    ) -> tuple[dict[str, Work], set[str]]:
        """The states that a shard's journal has under way, and the keys that it has finished."""
        under_way, finished, kind = {}, set(), self._job.state_type
        for key in journals.keys() & self._folder.names(f"{JOURNAL}/{shard}"):
            stored, done = journals[key].latest()
            if done:
                finished.add(key)
            elif stored:
                self._claim()
                under_way[key] = kind.model_validate_json(stored)
        return under_way, finished

    async def _open(self) -> Models:
        job = self._job
        settings = job.settings.pinned(job.manifest.revisions)
        models = await self._stack.enter_async_context(job.open_models(settings))
        await self._stack.enter_async_context(self._clock.running())
        return models

    def _close(self) -> None:
        async def close() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self._stack.aclose()

        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(close(), self._loop).result(timeout=30)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
