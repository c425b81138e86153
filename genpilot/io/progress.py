"""How far a job has come, read from its folder, wherever the job runs."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa

from genpilot.io.journal import JOURNAL, PromptJournal
from genpilot.io.shards import committed, read_table
from genpilot.io.storage import Folder
from genpilot.io.tables import USAGE
from genpilot.records import Usage, Work


@dataclass(frozen=True)
class Progress:
    finished: int = 0
    started: int = 0  # Has a checkpoint, and is not finished.
    cost: Usage = Usage()  # noqa: RUF009

    def __add__(self, other: "Progress") -> "Progress":
        return Progress(
            self.finished + other.finished, self.started + other.started, self.cost + other.cost
        )


def in_journal(folder: Folder, without: Collection[str]) -> Progress:
    """The work of the shards that have begun, less those named."""
    progress = Progress()
    for shard in set(folder.names(JOURNAL)).difference(without):
        for key in folder.names(f"{JOURNAL}/{shard}"):
            stored, done = PromptJournal(folder, shard, key).latest()
            if stored:
                cost = Work.model_validate_json(stored, extra="ignore").cost
                progress += Progress(int(done), int(not done), cost)
    return progress


class Watcher:
    """Follows some shards. A committed shard never changes, so it is read only once."""

    def __init__(self, folder: Folder, shards: Collection[str]) -> None:
        self._folder, self._open, self._done = folder, set(shards), Progress()

    def poll(self) -> Progress:
        for shard in self._open.intersection(committed(self._folder)):
            self._done += self._in_table("results", shard) + self._in_table("failures", shard)
            self._open.remove(shard)
        others = set(self._folder.names(JOURNAL)) - self._open
        return self._done + in_journal(self._folder, others)

    def _in_table(self, table: str, shard: str) -> Progress:
        found = read_table(self._folder, table, shard, pa.schema({"usage": USAGE}))
        prompts = found["usage"].to_pylist()
        usages = (Usage.model_validate(role, extra="ignore") for roles in prompts for role in roles)
        return Progress(len(prompts), cost=sum(usages, Usage()))
