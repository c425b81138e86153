"""One worker's playbook, learned again beside the search as prompts finish."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Protocol

from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import SearchSettings
from genpilot.records import Lesson, SearchState
from genpilot.search.playbook.fit import fit
from genpilot.search.playbook.tallies import lessons_of

WINDOW = 12_000  # The latest questions, from which a playbook is learned. It bounds a fit's cost.
# A fit is due after so many more prompts, and this share more: so the fits grow only as a log.
LEAST_NEW, GROWTH = 8, 0.25


class Shelf(Protocol):
    """Where lessons and playbooks outlive the process. Its calls may block."""

    def lessons(self, most: int) -> dict[str, list[Lesson]]:
        """By prompt, oldest first: at least the latest `most`, if so many are committed."""

    def keep(self, playbook: Playbook) -> None: ...

    def playbook(self, version: str) -> Playbook: ...


def latest(by_prompt: Mapping[str, Sequence[Lesson]]) -> list[Lesson]:
    return [lesson for lessons in by_prompt.values() for lesson in lessons][-WINDOW:]


class Learner:
    """It learns from its own prompts, ended or not, and from other workers' committed shards.

    A version is named for its content, and is stored before it is used. So workers cannot race.
    """

    def __init__(self, start: Playbook, shelf: Shelf, options: SearchSettings) -> None:
        self._start, self._shelf, self._learns = start, shelf, options.playbook is True
        self._threshold = options.threshold
        self._under_way: dict[str, SearchState] = {}
        self._stored = lru_cache(8)(shelf.playbook)
        self._own: deque[tuple[str, list[Lesson]]] = deque(maxlen=WINDOW // 8)
        self._finished, self._due = 0, LEAST_NEW
        self._current: Playbook | None = None
        self._fitting: asyncio.Task[None] | None = None

    async def playbook_for(self, state: SearchState) -> Playbook:
        """The version that the prompt began with, or for a new one, the latest."""
        self._under_way[state.key] = state
        if state.playbook:
            return await asyncio.to_thread(self._stored, state.playbook)
        self._fitting = self._fitting or asyncio.create_task(self._fit())
        if not self._current or self._fitting.done():
            try:
                await asyncio.shield(self._fitting)
            except OSError:
                self._fitting = None  # A runner that retries must find the storage afresh.
                raise
        assert self._current
        state.playbook = self._current.version
        return self._current

    def learn(self, state: SearchState) -> None:
        """The prompt has ended, well or not."""
        self._under_way.pop(state.key, None)
        if not (self._learns and state.lessons):
            return
        self._own.append((state.key, state.lessons))
        self._finished += 1
        if self._finished >= self._due and self._fitting and self._fitting.done():
            self._due = self._finished + max(LEAST_NEW, int(GROWTH * self._finished))
            self._fitting = asyncio.create_task(self._fit())

    async def _fit(self) -> None:
        committed = await asyncio.to_thread(self._shelf.lessons, WINDOW) if self._learns else {}
        # Those that end first are those whose first rewrite worked. Alone, they would flatter it.
        so_far = {
            key: lessons_of(state, self._threshold, {})
            for key, state in self._under_way.items()
            if state.leaders and self._learns
        }
        lessons = latest(committed | dict(self._own) | so_far)
        playbook = await asyncio.to_thread(fit, self._start, lessons, self._current)
        await asyncio.to_thread(self._shelf.keep, playbook)
        self._current = playbook
