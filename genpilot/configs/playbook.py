"""The playbook as a file: what a catalog has taught about one generator and one judge."""

import hashlib
from functools import cached_property
from typing import Annotated, get_args

from pydantic import AfterValidator, Field, NonNegativeInt

from genpilot.records import Kind, Record, Repair

KINDS: tuple[Kind, ...] = get_args(Kind)
Logit = Annotated[float, Field(ge=-50, le=50)]
Size = Annotated[float, Field(gt=0, le=50)]


class Traits(Record, frozen=True):
    """How questions of one kind behave. `docs/evidence.md` has the model.

    The first four are the generator's, and the others the judge's, in units of its noise.
    """

    mean: Logit
    spread: Size
    wording: Size
    surprise: Size
    separation: Size
    offset: Logit
    slope: Size
    question_bias: Size
    text_bias: Size


class Effect(Record, frozen=True):
    """What a tactic adds to a question's logit, give or take one standard `error`."""

    mean: Logit
    error: Size
    tries: NonNegativeInt = 0

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - 1.96 * self.error, self.mean + 1.96 * self.error


class Chapter(Record, frozen=True):
    """One kind of question. `untried` is the effect of any tactic that `effects` lacks.

    `questions` counts those that it was learned from. `reliability` follows from the traits: it is
    how much more often the judge says yes to a right image than to a wrong one.
    """

    questions: NonNegativeInt = 0
    reliability: float = 0
    traits: Traits
    untried: Effect
    effects: dict[str, Effect] = {}  # noqa: RUF012
    repairs: tuple[Repair, ...] = ()

    def effect(self, tactic: str) -> Effect:
        return self.effects.get(tactic, self.untried)


def _complete(kinds: dict[Kind, Chapter]) -> dict[Kind, Chapter]:
    if missing := [kind for kind in KINDS if kind not in kinds]:
        raise ValueError(f"lacks {', '.join(missing)}")
    return kinds


class Playbook(Record, frozen=True):
    kinds: Annotated[dict[Kind, Chapter], AfterValidator(_complete)]

    @property
    def questions(self) -> int:
        return sum(chapter.questions for chapter in self.kinds.values())

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]
