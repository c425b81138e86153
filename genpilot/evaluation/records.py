"""The nouns of an evaluation, as its folder stores them."""

import json
from typing import Any, Literal

from pydantic import Field, model_validator

from genpilot.io.manifest import Provenance
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.records import PLAIN, Frame, Item, Kind, Record, RowSettings, Work, key_of

Benchmark = Literal["own", "dpg", "geneval"]
Side = Literal["original", "optimized"]
OVERALL = "average"
SEEDS = 4  # As GenEval and DPG-Bench both take.


def _if_set() -> Any:
    """For what format 1 lacks. Tasks, question files and evaluations are named by their hashes."""
    return Field(default=None, exclude_if=lambda value: value is None, repr=False)


class BenchmarkQuestion(Record, frozen=True):
    """`parents` are the places, in the same list, of the questions that it depends on."""

    text: str
    category: str
    parents: tuple[int, ...] = ()
    kind: Kind | None = _if_set()
    span: str | None = _if_set()


class Task(Record, frozen=True):
    """One prompt to evaluate. If it has no questions, the agent writes them."""

    benchmark: Benchmark
    prompt: str
    optimized_prompt: str
    questions: tuple[BenchmarkQuestion, ...]
    row_settings: RowSettings | None = _if_set()

    @property
    def item(self) -> Item:
        details = self.model_dump_json()
        return Item(key_of(details), self.prompt, details)


class Tile(Record, frozen=True):
    """One evaluated image. One that is withheld, blank or repeated has no name or answers."""

    side: Side
    index: int
    seed: int
    image: str | None
    answers: tuple[float, ...]


class EvaluationState(Work):
    task: Task
    written: tuple[BenchmarkQuestion, ...] = ()
    tiles: list[Tile] = Field(default_factory=list)
    rates: dict[Side, dict[str, float]] = Field(default_factory=dict)  # From 0 to 1, by category.

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """It had the task's JSON for a prompt."""
        if "task" in stored:
            return stored
        task = json.loads(stored["prompt"])
        return stored | {"task": task, "prompt": task["prompt"]}

    @property
    def key(self) -> str:
        return self.task.item.key

    @property
    def frame(self) -> Frame:
        return self.task.row_settings or PLAIN

    @property
    def questions(self) -> tuple[BenchmarkQuestion, ...]:
        return self.task.questions or self.written


class Setup(Record, frozen=True):
    """All that shapes an evaluation. `questions` is the hash of a question file.

    `agent` is there if it writes questions, or answers for a judge of the user's own. One that is
    `choosing` prompts draws on seeds that neither the search nor any figure uses.
    """

    benchmark: Benchmark
    questions: str | None
    generator: dict[str, Any]
    judge: dict[str, Any]
    own_judge: bool
    seed: int
    seeds: int = SEEDS
    agent: dict[str, Any] | None = _if_set()
    roles: dict[str, Any] | None = _if_set()
    sample: int | None = _if_set()
    choosing: Literal[True] | None = _if_set()

    @property
    def name(self) -> str:
        return f"{self.benchmark}-{key_of(json.dumps(self.model_dump(), sort_keys=True))[:8]}"


class EvaluationManifest(Provenance, frozen=True):
    settings: Setup

    def check_against(self, stored: "EvaluationManifest", folder: Folder) -> None:
        """The settings are in the folder's name. Format 1's hash covers other templates."""
        changed = self.changed_weights(stored)
        if stored.format_version > 1 and stored.templates != self.templates:
            changed.append("GenPilot's templates")
        if changed:
            raise UsageError(
                f"{folder.url} was begun with other contents of {', '.join(changed)}, and an "
                "evaluation never mixes two models. Start another with --set "
                "generator.revision=LABEL, or remove that folder."
            )

    @property
    def generator(self) -> str:
        """Its name, with what tells its weights from others'."""
        model, lora = (self.settings.generator.get(key) for key in ("model", "lora"))
        mark = self.weights.get("generator.model") or self.revisions.get("generator")
        return f"{model}" + f" ({mark and mark[:8]})" * bool(mark) + f" with {lora}" * bool(lora)
