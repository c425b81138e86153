"""All that a worker is told about a job. It is pickled into the graph, so it holds no secret."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from genpilot.configs.settings import EVALUATION_SEEDS, SEATS, Settings
from genpilot.io.evaluations import EVALUATION_TABLES
from genpilot.io.launches import Bounds
from genpilot.io.manifest import Manifest
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES, Table
from genpilot.models.loading import OpenModels, open_models
from genpilot.records import EvaluationState, SearchState, Seat, Work
from genpilot.search.budget import AUDIT_SHARE
from genpilot.search.decision.evidence import Evidence
from genpilot.search.parts import choose_parts
from genpilot.transforms.crews import Crew, EvaluationCrew, SearchCrew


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
    seats: ClassVar[tuple[Seat, ...]] = SEATS

    @property
    def folder(self) -> Folder:
        return Folder(self.output)

    def crew(self) -> Crew:
        return SearchCrew(self.folder, self.settings)

    def bounds(self) -> Bounds:
        options, policy = self.settings.search, choose_parts(self.settings).policy
        most = policy.most_images / (1 - AUDIT_SHARE * self.settings.audit)
        return Bounds(
            images=(options.diagnosis_images, min(most, options.max_images or most)),
            tokens=options.max_tokens,
            learns=isinstance(policy, Evidence) and options.playbook is True,
        )


class EvaluationJob(Job):
    state_type = EvaluationState
    tables = EVALUATION_TABLES
    seats = ("judge",)

    def crew(self) -> Crew:
        return EvaluationCrew(self.settings)

    def bounds(self) -> Bounds:
        return Bounds(images=(EVALUATION_SEEDS, 2 * EVALUATION_SEEDS))
