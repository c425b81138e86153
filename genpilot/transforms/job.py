"""All that a worker is told about a job. It is pickled into the graph, so it holds no secret."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from genpilot.configs.settings import Settings
from genpilot.io.earlier import earlier_of, keep_leader
from genpilot.io.evaluations import EVALUATION_TABLES
from genpilot.io.manifest import Manifest
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES, Table
from genpilot.models.loading import OpenModels, open_models
from genpilot.ports import Journal, Models
from genpilot.records import EvaluationState, SearchState, Work, key_of
from genpilot.search.evaluate import evaluate
from genpilot.search.optimize import optimize


@dataclass(frozen=True)
class Job:
    """Get one from `genpilot.prepare`."""

    output: str
    settings: Settings
    manifest: Manifest
    open_models: OpenModels = open_models
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    state_type: ClassVar[type[Work]] = SearchState
    tables: ClassVar[Mapping[str, Table]] = TABLES

    @property
    def folder(self) -> Folder:
        return Folder(self.output)

    def begin(self, folder: Folder, prompt: str) -> Work:
        """The state of a prompt on which no work is stored."""
        return SearchState(prompt=prompt, earlier=earlier_of(folder, key_of(prompt)))

    def salvage(self, folder: Folder, state: Any) -> None:
        """Keep what the next try at a failed prompt can use."""
        keep_leader(folder, state)

    async def work(self, state: Any, models: Models, journal: Journal) -> None:
        """Carry one prompt's state to its end, saving it as it goes."""
        await optimize(state, self.settings, models, journal)


class EvaluationJob(Job):
    state_type = EvaluationState
    tables = EVALUATION_TABLES

    def begin(self, folder: Folder, prompt: str) -> Work:
        return EvaluationState(prompt=prompt)

    def salvage(self, folder: Folder, state: Any) -> None:
        """An evaluation finds nothing that a second try could start from."""

    async def work(self, state: Any, models: Models, journal: Journal) -> None:
        await evaluate(state, self.settings, models, journal)
