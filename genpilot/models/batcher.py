"""Turn single calls from many coroutines into batches for blocking models."""

import asyncio
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from genpilot.ports import OutOfMemory

Item = TypeVar("Item")
Output = TypeVar("Output")

# Requests come in bursts. An idle model waits this long after the first for the rest.
GATHER_SECONDS = 0.005


@dataclass(eq=False)
class _Call(Generic[Item, Output]):
    item: Item
    future: Future[Output] = field(default_factory=Future)


class Batcher(Generic[Item, Output]):
    """One queue, served by a thread for each replica of a model.

    The oldest call goes first, with as many later calls of its `kind` as fit in `size`.
    A batch that fails is split until the fault lies with one call.
    """

    def __init__(
        self,
        replicas: Sequence[Callable[[list[Item]], Sequence[Output]]],
        size: int,
        kind: Callable[[Item], Hashable] = lambda _: None,
        weight: Callable[[Item], int] = lambda _: 1,
    ) -> None:
        self.size = size
        self._kind, self._weight = kind, weight
        self._queue: list[_Call[Item, Output]] = []
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._idle = len(replicas)
        self._threads = [
            threading.Thread(target=self._serve, args=[r], daemon=True) for r in replicas
        ]
        for thread in self._threads:
            thread.start()

    async def submit(self, item: Item) -> Output:
        call = _Call[Item, Output](item)
        with self._changed:
            self._queue.append(call)
            self._changed.notify()
        return await asyncio.wrap_future(call.future)

    def close(self) -> None:
        self._closed.set()
        with self._changed:
            self._changed.notify_all()
        # torch aborts a process that exits while a thread is still letting go of a model.
        for thread in self._threads:
            thread.join(10)

    def _serve(self, replica: Callable[[list[Item]], Sequence[Output]]) -> None:
        while not self._closed.is_set():
            with self._changed:
                waited = not self._queue
                self._changed.wait_for(lambda: self._queue or self._closed.is_set())
            if waited:
                self._closed.wait(GATHER_SECONDS)
            with self._changed:
                batch = self._take()
                self._idle -= 1
            self._run(replica, batch)
            with self._changed:
                self._idle += 1

    def _take(self) -> list[_Call[Item, Output]]:
        # A short queue is shared out, so that no replica stands idle beside a busy one.
        share = -(-len(self._queue) // self._idle)
        batch: list[_Call[Item, Output]] = []
        room = self.size
        for call in self._queue:
            if room <= 0 or len(batch) == share:
                break
            weight = self._weight(call.item)
            if not batch or (weight <= room and self._kind(call.item) == self._kind(batch[0].item)):
                batch.append(call)
                room -= weight
        taken = set(batch)
        self._queue = [call for call in self._queue if call not in taken]
        return [call for call in batch if call.future.set_running_or_notify_cancel()]

    def _run(
        self, replica: Callable[[list[Item]], Sequence[Output]], batch: list[_Call[Item, Output]]
    ) -> None:
        if not batch:
            return
        weight = sum(self._weight(call.item) for call in batch)
        try:
            if len(batch) > 1 and weight > self.size:  # The size fell after the batch was made.
                raise OutOfMemory
            outputs = list(zip(batch, replica([call.item for call in batch]), strict=True))
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
                return
            if isinstance(error, OutOfMemory) and weight <= self.size:
                self.size = max(1, weight // 2)
        else:
            for call, output in outputs:
                call.future.set_result(output)
            return
        # Outside the handler, where the traceback no longer holds the failed batch's tensors.
        half = len(batch) // 2
        self._run(replica, batch[:half])
        self._run(replica, batch[half:])
