"""All that a worker is told about a job. It is pickled into the graph, so it holds no secret."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from genpilot.configs.settings import Settings
from genpilot.io.launches import Bounds
from genpilot.io.manifest import Provenance
from genpilot.io.shards import Shard
from genpilot.io.storage import Folder
from genpilot.io.tables import Table
from genpilot.models.loading import OpenModels
from genpilot.ports import Journal, Models
from genpilot.records import Item, Work

# Carries a state to its end, saving it as it goes.
Step = Callable[[Any, Models, Journal], Awaitable[None]]


class Crew(Protocol):
    """How one worker carries out a job's items, and what they share beyond the models."""

    def begin(self, item: Item) -> Work:
        """The state of an item on which no work is stored. It may block, if journaled."""

    def take_on(self, shard: Shard, pilot_step: int | None) -> Step:
        """How to bring each item of a shard through a step of the pilot, or else to its end.

        It may block.
        """


@dataclass(frozen=True)
class Job(ABC):
    """Get one from `genpilot.prepare`. Each kind has its own state, tables and crew."""

    output: str
    settings: Settings
    manifest: Provenance
    open_models: OpenModels
    id: str = field(default_factory=lambda: uuid.uuid4().hex, kw_only=True)

    # The shards of the pilots that have not ended, once the job is planned.
    pilot_shards: Sequence[str] = field(default=(), kw_only=True)
    # Whether its workers' machines end with the job, so that nothing needs to be unloaded early.
    disposable_workers: bool = field(default=False, kw_only=True)

    name: ClassVar[str]
    pilot_steps: ClassVar[int] = 0
    # Without a journal a shard's work is kept in memory, and an interruption loses it.
    journaled: ClassVar[bool] = True
    state_type: ClassVar[type[Work]]
    tables: ClassVar[Mapping[str, Table]]

    @property
    def folder(self) -> Folder:
        return Folder(self.output)

    @classmethod
    def settled(cls, settings: Settings) -> Settings:
        """The settings as this kind of job uses them. Raises `UsageError` if it cannot."""
        return settings

    def sampled(self, prompts: int) -> int:
        """How many of a launch's new prompts go through the pilot."""
        return 0

    @abstractmethod
    def crew(self) -> Crew: ...

    @abstractmethod
    def bounds(self) -> Bounds: ...
