"""The one event loop of a worker process, with its models. Every prompt's loop runs on it."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

from genpilot.io.journal import PromptJournal
from genpilot.io.manifest import claim
from genpilot.io.shards import Shard, is_committed
from genpilot.ports import JobError, Models, PromptError
from genpilot.records import Failure, Usage, Work, key_of
from genpilot.transforms.job import Job

THREADS = 32  # For storage and for encoding images.


@dataclass(frozen=True)
class Outcome:
    """A shard whose prompts are all finished, and what this attempt did towards that."""

    shard: Shard
    prompts: int = 0
    failures: int = 0
    cost: Usage = Usage()  # noqa: RUF009


@contextmanager
def storage_faults(job: Job) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JobError(f"The output folder {job.output} cannot be used: {error}.") from error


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
        self._slots = asyncio.Semaphore(job.settings.concurrency)
        self._stack = AsyncExitStack()
        self._opening: asyncio.Task[Models] | None = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(THREADS))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def submit(self, shard: Shard) -> tuple[Future[None], Future[Outcome]]:
        """Returns one future for when the shard's last prompt has started, and one for its end."""
        started: Future[None] = Future()
        return started, asyncio.run_coroutine_threadsafe(self._run(shard, started), self._loop)

    async def _run(self, shard: Shard, started: Future[None]) -> Outcome:
        tasks: list[asyncio.Task[Work | None]] = []
        try:
            if not await asyncio.to_thread(is_committed, self._folder, shard.name):
                async with asyncio.TaskGroup() as group:
                    for prompt in shard.prompts:
                        await self._slots.acquire()
                        tasks.append(group.create_task(self._finish(shard.name, prompt)))
                        tasks[-1].add_done_callback(lambda _: self._slots.release())
                    started.set_result(None)
        except ExceptionGroup as faults:
            # An attempt that commits deletes the journal from under any other.
            if await asyncio.to_thread(is_committed, self._folder, shard.name):
                return Outcome(shard)
            raise faults.exceptions[0] from faults.exceptions[0].__cause__
        done = [work for task in tasks if (work := task.result())]
        failures = sum(work.failure is not None for work in done)
        return Outcome(shard, len(done), failures, sum((work.cost for work in done), Usage()))

    async def _finish(self, shard: str, prompt: str) -> Work | None:
        """Bring one prompt to its finished record. Returns None if it had one already."""
        journal = PromptJournal(self._folder, shard, key_of(prompt), self._claim)
        stored, done = await asyncio.to_thread(journal.latest)
        if done:
            return None
        if stored:
            await asyncio.to_thread(self._claim)
            state = await asyncio.to_thread(self._job.state_type.model_validate_json, stored)
        else:
            state = await asyncio.to_thread(self._job.begin, self._folder, prompt)
        try:
            await self._job.work(state, await self._models(), journal)
        except PromptError as error:
            state.failure = Failure(kind=error.kind, message=str(error))
            await asyncio.to_thread(self._job.salvage, self._folder, state)
        await asyncio.to_thread(journal.finish, state)
        return Work(prompt=prompt, usage=state.usage, failure=state.failure)

    async def _models(self) -> Models:
        if not self._opening:
            settings = self._job.settings.pinned(self._job.manifest.revisions)
            self._opening = asyncio.create_task(
                self._stack.enter_async_context(self._job.open_models(settings))
            )
        return await asyncio.shield(self._opening)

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
