"""Stop a job whose first prompts all fail alike, since then the fault is hardly theirs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from genpilot.io.journal import PromptJournal
from genpilot.ports import WITHHELD, JobError, Unsupported
from genpilot.records import Failure, Work

FIRST = 8


class Breaker:
    """The first are those that start first: failures tend to end first in any job."""

    def __init__(self, armed: bool) -> None:
        """A later launch is not `armed`, since it may be left with only the hopeless prompts."""
        self._armed, self._lock = armed, asyncio.Lock()
        self._kinds: dict[str, str | None] = {}
        self._blamed: list[PromptJournal] = []

    def started(self, key: str) -> None:
        if len(self._kinds) < FIRST:
            self._kinds[key] = None

    @asynccontextmanager
    async def ending(self, work: Work, journal: PromptJournal) -> AsyncIterator[None]:
        """Finish the record within this. If it stops the job instead, it reopens the others'."""
        self._armed &= bool(work.failure)
        if self._armed and work.failure:
            async with self._lock:
                self._count(work, work.failure, journal)
                yield
        else:
            yield

    def _count(self, work: Work, failure: Failure, journal: PromptJournal) -> None:
        if work.key in self._kinds:
            self._kinds[work.key] = failure.kind
        if list(self._kinds.values()) == [failure.kind] * FIRST:
            while self._blamed:
                self._blamed.pop().reopen()
            raise JobError(f"The first {FIRST} prompts all failed alike. {failure.message}")
        # What a filter, a limit or its own settings barred stays failed: the next launch gets on.
        if work.usage and failure.kind not in (*WITHHELD, Unsupported.kind):
            self._blamed.append(journal)
