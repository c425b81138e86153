"""Time a worker's shift, for the forecast. Its file also shows that the folder is busy."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

from genpilot.io import presence
from genpilot.io.storage import Folder
from genpilot.records import Work


class Clock:
    """It is used only on the event loop."""

    def __init__(self, folder: Folder, job: str) -> None:
        self._folder, self._path = folder, f"{presence.SHIFTS}/{job}-{uuid.uuid4().hex[:8]}.json"
        self._shift, self._read_at = presence.Shift(), time.monotonic()
        self._writer = ThreadPoolExecutor(1)  # So that no late beat overtakes the last word.
        self._working: dict[int, tuple[Work, int]] = {}  # With the images that it came with.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter once the models are ready. No work is done before the shift's file is written."""
        self._shift.loading = time.monotonic() - self._read_at
        await self._save()
        beating = asyncio.create_task(self._beat())
        try:
            yield
        finally:
            beating.cancel()
            self._shift.ended = True
            with suppress(OSError):
                await self._save()

    @contextmanager
    def working(self, work: Work) -> Iterator[None]:
        self._advance()
        self._working[id(work)] = work, work.cost.images
        try:
            yield
        finally:
            self._advance()
            self._shift.prompts += 1
            self._shift.images += work.cost.images - self._working.pop(id(work))[1]

    def _advance(self) -> None:
        passed, self._read_at = time.monotonic() - self._read_at, time.monotonic()
        self._shift.seconds += passed * bool(self._working)
        self._shift.prompt_seconds += passed * len(self._working)

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(presence.BEAT)
            with suppress(OSError):  # The work itself reports failing storage.
                await self._save()

    async def _save(self) -> None:
        self._advance()
        shift = self._shift.beaten()
        shift.images += sum(work.cost.images - had for work, had in self._working.values())
        write = partial(self._folder.replace, self._path, shift.model_dump_json().encode())
        await asyncio.wrap_future(self._writer.submit(write))
