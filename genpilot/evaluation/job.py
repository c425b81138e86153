"""An evaluation as a job on the pipeline."""

from dataclasses import dataclass

from genpilot.configs.settings import Settings
from genpilot.evaluation.records import SEEDS, EvaluationManifest, EvaluationState, Task
from genpilot.evaluation.scoring import score_task
from genpilot.evaluation.tables import EVALUATION_TABLES
from genpilot.io.launches import Bounds
from genpilot.io.shards import Shard
from genpilot.records import Item, Work
from genpilot.transforms.job import Job, Step


@dataclass(frozen=True)
class EvaluationCrew:
    settings: Settings
    choosing: bool

    def begin(self, item: Item) -> Work:
        task = Task.model_validate_json(item.details or item.prompt)  # Format 1 has no details.
        return EvaluationState(prompt=task.prompt, task=task)

    def take_on(self, shard: Shard, pilot_step: int | None) -> Step:
        return lambda state, models, journal: score_task(
            state, self.settings, models, journal, self.choosing
        )


class EvaluationJob(Job):
    manifest: EvaluationManifest
    name = "evaluate"
    state_type = EvaluationState
    tables = EVALUATION_TABLES

    @classmethod
    def settled(cls, settings: Settings) -> Settings:
        """Benchmarks ask one question at a time, and no check may change that between nights."""
        name = settings.seated("judge")
        judge = settings.seat("judge")
        fixed = judge.model_copy(update={"together": bool(judge.together)})
        return settings.model_copy(update={name: fixed})

    def crew(self) -> EvaluationCrew:
        return EvaluationCrew(self.settings, bool(self.manifest.settings.choosing))

    def bounds(self) -> Bounds:
        return Bounds(images=(SEEDS, 2 * SEEDS))
