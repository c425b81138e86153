"""`decisions/`: what a reviewer chose. Each action is a new file, and a prompt's latest stands."""

from collections.abc import Sequence
from typing import Literal

import pyarrow as pa

from genpilot.io.storage import Folder
from genpilot.io.tables import BOOL, FLOAT, TEXT
from genpilot.records import Record

DECISIONS = "decisions"
SCHEMA = pa.schema({"key": TEXT, "decision": TEXT, "text": TEXT, "score": FLOAT, "blind": BOOL})

Choice = Literal["accepted", "original", "runner_up", "edited"]


class Decision(Record, frozen=True):
    """`text` is what ships, with its `score` if it is a runner-up. A key alone takes one back.

    A `blind` one was made before the prompt was searched, so it says nothing of the judge.
    """

    key: str
    decision: Choice | None = None
    text: str | None = None
    score: float | None = None
    blind: bool = False

    @classmethod
    def of(
        cls, key: str, text: str, prompt: str, rewrite: str | None, score: float | None = None
    ) -> "Decision":
        """`rewrite` is the text that the search returned, if it has ended."""
        choice: Choice = "original" if text == prompt else "accepted"
        if text in (prompt, rewrite):
            return cls(key=key, decision=choice, text=text, blind=rewrite is None)
        choice = "edited" if score is None else "runner_up"
        return cls(key=key, decision=choice, text=text, score=score, blind=rewrite is None)


class DecisionLog:
    """`standing` has each decided prompt's latest. Several processes may write to one folder."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._read = folder, 0
        self.standing: dict[str, Decision] = {}
        self.catch_up()

    @property
    def written(self) -> bool:
        return self._read > 0

    def catch_up(self) -> bool:
        """Read what others have written. False if there was nothing."""
        names = self._folder.names(DECISIONS, ".jsonl")
        numbers = [int(name) for name in names if name.isdecimal() and int(name) > self._read]
        with self._folder.readers() as pool:
            contents = pool.map(self._folder.read, map(_path, numbers))
            for number, content in zip(numbers, contents, strict=True):
                try:
                    self._apply(list(map(Decision.model_validate_json, content.splitlines())))
                except ValueError:
                    raise OSError(f"{self._folder.url}/{_path(number)} is damaged") from None
                self._read = number
        return bool(numbers)

    def append(self, decisions: Sequence[Decision]) -> None:
        """All of them are stored, or none."""
        content = "".join(
            f"{d.model_dump_json(exclude_defaults=True)}\n" for d in decisions
        ).encode()
        while not self._folder.create(_path(self._read + 1), content):
            self.catch_up()
        self._read += 1
        self._apply(decisions)

    def table(self) -> pa.Table:
        return pa.Table.from_pylist(list(map(vars, self.standing.values())), SCHEMA)

    def _apply(self, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            self.standing[decision.key] = decision
            if not decision.decision:
                del self.standing[decision.key]


def _path(number: int) -> str:
    return f"{DECISIONS}/{number:08}.jsonl"
