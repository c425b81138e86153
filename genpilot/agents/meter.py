"""Count what each role costs one prompt."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from genpilot.records import Usage


class Meter:
    def __init__(self, usage: dict[str, Usage]) -> None:
        self._usage = usage
        self._waiting: Counter[str] = Counter()
        self._since: dict[str, float] = {}

    def add(self, role: str, usage: Usage) -> None:
        self._usage[role] = self._usage.get(role, Usage()) + usage

    @property
    def uncached(self) -> int:
        return sum(usage.uncached for usage in self._usage.values())

    @contextmanager
    def waiting(self, role: str) -> Iterator[None]:
        """Count the time for which the prompt waits on a role; calls that overlap count once."""
        self._since.setdefault(role, time.monotonic())
        self._waiting[role] += 1
        try:
            yield
        finally:
            self._waiting[role] -= 1
            if not self._waiting[role]:
                self.add(role, Usage(seconds=time.monotonic() - self._since.pop(role)))
