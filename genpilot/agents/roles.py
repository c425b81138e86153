"""The agents as values. A role's default template is `templates/<name>.jinja`."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import yaml
from pydantic import AfterValidator, Field, create_model

from genpilot.configs.settings import Instruction, RoleName, Settings, Tactic
from genpilot.records import Kind, Record, Seat

HERE = Path(__file__).parent
# Each pattern's repair strategy.
PATTERNS: dict[str, str] = yaml.safe_load((HERE / "patterns.yaml").read_bytes())
TACTICS = {
    name: Tactic.model_validate(row)
    for name, row in yaml.safe_load((HERE / "tactics.yaml").read_bytes()).items()
}

INSTRUCTIONS = {
    name: Instruction.model_validate(row)
    for name, row in yaml.safe_load((HERE / "instructions.yaml").read_bytes()).items()
}

Reply = TypeVar("Reply")


def _said(text: str) -> str:
    if not text.strip():
        raise ValueError("empty")
    return text.strip()


# No string has a length or a pattern in its schema: with either, vLLM's default grammar compiler
# lets it hold no double quote.
Said = Annotated[str, AfterValidator(_said)]
Pattern = Annotated[str, Field(json_schema_extra={"enum": list(PATTERNS)})]
Rating = Annotated[int, Field(ge=1, le=5)]


@dataclass(frozen=True)
class Role(Generic[Reply]):
    """`reply` is `str` for free text, and otherwise the model that the JSON reply must fit.

    `max_items` bounds each list in the schema, so that a model which repeats itself still ends.
    With `truncate`, free text that runs out of tokens is taken as it stands.
    """

    name: RoleName
    seat: Seat
    reply: type[Reply]
    reply_tokens: int
    max_items: int = 64
    temperature: float = 0
    truncate: bool = False
    vision: bool = True
    template: str | None = None
    extra_tokens: int = 0

    def with_room_for(self, text: str) -> Self:
        """The role, with room in its reply to repeat a text in any script."""
        return replace(self, extra_tokens=min(len(text), len(text.encode()) // 2))

    def under(self, settings: Settings) -> Self:
        changes = settings.roles.get(self.name)
        return replace(self, **changes.model_dump(exclude_none=True)) if changes else self


def is_open(question: str) -> bool:
    """Whether no judge could answer it with yes or no. The agent writes questions in English."""
    return question.startswith(
        ("What ", "How ", "Which ", "Who ", "Why ", "Where is ", "Where are ")
    )


class Decomposition(Record, frozen=True):
    openings: list[str]
    keep: list[str]


class Requirement(Record, frozen=True):
    id: int
    span: str
    kind: Kind
    question: Said
    parents: list[int]


class Requirements(Record, frozen=True):
    requirements: list[Requirement]


class Difference(Record, frozen=True):
    span: str
    explanation: Said
    kind: Kind
    question: Said


class Differences(Record, frozen=True):
    differences: list[Difference]


class Label(Record, frozen=True):
    explanation: Said
    pattern: Pattern
    same_as: int


class Labels(Record, frozen=True):
    errors: list[Label]


class Place(Record, frozen=True):
    segment: int = Field(ge=1)


class Wording(Record, frozen=True):
    text: Said


class Objection(Record, frozen=True):
    reason: Said


class Ratings(Record, frozen=True):
    """Appendix B's three aspects."""

    attribute: Rating
    relation: Rating
    background: Rating


class Recap(Record, frozen=True):
    summary: Said


class Grade(Record, frozen=True):
    rating: Rating


DECOMPOSE = Role("decompose", "agent", Decomposition, 2_048)
QUESTION = Role("question", "agent", Requirements, 4_096, max_items=100)
ANSWER = Role("answer", "judge", str, 1)
SURVEY = Role("survey", "judge", Record, 16)
EXPLAIN = Role("explain", "judge", str, 256)
CAPTION = Role("caption", "captioner", str, 1_024)
COMPARE = Role("compare", "agent", Differences, 2_048, max_items=16)
MAP = Role("map", "agent", Place, 64)
INTEGRATE = Role("integrate", "agent", Labels, 512)
REFINE = Role("refine", "refiner", Wording, 1_024, temperature=0.9)
MERGE = Role("merge", "agent", Wording, 256)
GUARD = Role("guard", "agent", str, 1)
SCREEN = Role("screen", "agent", str, 1)
TERM = Role("term", "agent", str, 1)
OBJECT = Role("object", "agent", Objection, 256)
RATE = Role("rate", "judge", Ratings, 128)
SUMMARIZE = Role("summarize", "agent", Recap, 512)
REWRITE = Role("rewrite", "refiner", Wording, 1_024)
INSTRUCT = Role("instruct", "refiner", str, 1_024)
APPLY = Role("apply", "rewriter", str, 1_024)
# A completion model has no end of its own: it writes until it is stopped.
CONTINUE = replace(INSTRUCT, reply_tokens=100, truncate=True)
ELABORATE = Role("elaborate", "agent", str, 1_024, truncate=True)
GRADE = Role("grade", "agent", Grade, 64)


@cache
def integrate(findings: int) -> Role[Labels]:
    """The integration agent, whose reply must label every finding."""
    errors = (list[Label], Field(min_length=findings, max_length=findings))
    reply = create_model("Labels", __base__=Labels, errors=errors)
    return replace(INTEGRATE, reply=reply, extra_tokens=80 * findings)


@cache
def survey(questions: int) -> Role[Record]:
    """The judge, with a key for each question. Its numbers keep the model in its place."""
    keys: dict[str, Any] = {str(n + 1): Literal["yes", "no"] for n in range(questions)}
    reply = create_model("Survey", __base__=Record, **keys)
    return replace(SURVEY, reply=reply, extra_tokens=12 * questions)
