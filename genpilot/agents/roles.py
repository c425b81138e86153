"""The paper's agents as values. A role's template is `templates/<name>.jinja`."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Generic, TypeVar

import yaml
from pydantic import Field, StringConstraints, create_model

from genpilot.configs.settings import MAX_SEGMENTS
from genpilot.records import Aspect, Record, Seat

# Each pattern's repair strategy.
PATTERNS: dict[str, str] = yaml.safe_load(Path(__file__).with_name("patterns.yaml").read_bytes())

Reply = TypeVar("Reply")

# Strings and lists are bounded, so that a model which repeats itself still closes its reply.
# Text that becomes a prompt is not: cut short, it would pass for whole.
Sentence = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Text = Annotated[str, StringConstraints(min_length=1, strip_whitespace=True)]
# vLLM's grammar compiler fails on a counted repeat such as {1,200}, so max_tokens is the bound.
YesOrNo = Annotated[str, StringConstraints(pattern=r"^(Is|Are|Does|Do|Has|Have|Can) .+\?$")]
Pattern = Annotated[str, Field(json_schema_extra={"enum": list(PATTERNS)})]
Rating = Annotated[int, Field(ge=1, le=5)]


@dataclass(frozen=True)
class Role(Generic[Reply]):
    """`reply` is `str` for free text, and otherwise the model that the JSON reply must fit."""

    name: str
    seat: Seat
    reply: type[Reply]
    max_tokens: int
    temperature: float = 0
    must_end: bool = False  # Free text that runs into `max_tokens` is malformed.

    def with_room_for(self, text: str) -> "Role[Reply]":
        """The role, with room in its reply to repeat a text in any script."""
        return replace(self, max_tokens=self.max_tokens + len(text.encode()) // 2)


class Decomposition(Record, frozen=True):
    segments: list[Text] = Field(min_length=1, max_length=MAX_SEGMENTS)
    objects: list[Sentence] = Field(max_length=12)


class Check(Record, frozen=True):
    question: YesOrNo
    aspect: Aspect


class Checks(Record, frozen=True):
    questions: list[Check] = Field(min_length=1, max_length=6)


class Difference(Record, frozen=True):
    quote: Sentence
    explanation: Sentence


class Differences(Record, frozen=True):
    differences: list[Difference] = Field(max_length=3)


class Label(Record, frozen=True):
    explanation: Sentence
    pattern: Pattern
    same_as: int = Field(ge=0, le=99)


class Labels(Record, frozen=True):
    errors: list[Label]


class Place(Record, frozen=True):
    segment: int = Field(ge=1, le=MAX_SEGMENTS)


class Rewrite(Record, frozen=True):
    text: Text


class Ratings(Record, frozen=True):
    """Appendix B's three aspects."""

    attribute: Rating
    relation: Rating
    background: Rating


class Summary(Record, frozen=True):
    summary: Sentence


class Grade(Record, frozen=True):
    rating: Rating


DECOMPOSE = Role("decompose", "agent", Decomposition, 150)
QUESTION = Role("question", "agent", Checks, 450)
ANSWER = Role("answer", "judge", str, 1)
EXPLAIN = Role("explain", "judge", str, 30)
CAPTION = Role("caption", "captioner", str, 120)
COMPARE = Role("compare", "agent", Differences, 400)
MAP = Role("map", "agent", Place, 20)
REFINE = Role("refine", "refiner", Rewrite, 60, temperature=0.9)
RESTATE = Role("restate", "refiner", Rewrite, 60)
MERGE = Role("merge", "agent", Rewrite, 60)
GUARD = Role("guard", "agent", str, 1)
RATE = Role("rate", "judge", Ratings, 50)
SUMMARIZE = Role("summarize", "agent", Summary, 120)
REWRITE = Role("rewrite", "refiner", Rewrite, 100)
INSTRUCT = Role("instruct", "refiner", str, 100, must_end=True)
ELABORATE = Role("elaborate", "agent", str, 250)
GRADE = Role("grade", "agent", Grade, 30)


@cache
def integrate(findings: int) -> Role[Labels]:
    """The integration agent, whose reply must label every finding."""
    errors = (list[Label], Field(min_length=findings, max_length=findings))
    reply = create_model("Labels", __base__=Labels, errors=errors)
    return Role("integrate", "agent", reply, 20 + 130 * findings)
