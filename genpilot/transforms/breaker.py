"""Stop a job whose first prompts all fail alike, since then the fault is not theirs."""

from genpilot.ports import JobError
from genpilot.records import Failure

FIRST = 8


class Breaker:
    """The first are those that start first: failures tend to end first in any job."""

    def __init__(self, armed: bool) -> None:
        """A later launch is not `armed`, since it may be left with only the hopeless prompts."""
        self._armed = armed
        self._kinds: dict[str, str | None] = {}

    def started(self, key: str) -> None:
        if len(self._kinds) < FIRST:
            self._kinds[key] = None

    def ended(self, key: str, failure: Failure | None) -> None:
        if not failure:
            self._armed = False
        elif self._armed and key in self._kinds:
            self._kinds[key] = failure.kind
            if list(self._kinds.values()) == [failure.kind] * FIRST:
                raise JobError(f"The first {FIRST} prompts all failed alike. {failure.message}")
