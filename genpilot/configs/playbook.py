"""The playbook as a file: what a pilot measured of one generator, one agent and one judge."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from genpilot.evidence.parameters import Parameters
from genpilot.records import Kind, Record, Repair, Stage

KINDS: tuple[Kind, ...] = get_args(Kind)


class Effect(Record, frozen=True):
    """What a way of rewriting adds to a question's logit, give or take one standard `error`."""

    mean: Annotated[float, Field(ge=-50, le=50)]
    error: Annotated[float, Field(ge=0, le=50)]


class Comparison(Record, frozen=True):
    """How much more often one arm's images passed than its control's, with a 95% interval.

    An instruction's control is the original. A tactic's is a new image of the text that it
    repairs, and only the questions that it was written for count. `kind` is None for all kinds.
    """

    stage: Stage
    arm: str
    kind: Kind | None
    prompts: int
    difference: float
    low: float
    high: float
    verdict: Literal["helps", "hurts", "unclear"]


class Playbook(Record, frozen=True):
    """With no `prompts`, it has measured nothing.

    `instruction` names the one that won the race, even if the originals did better still.
    `comparisons` are for people. The search reads `parameters` and `effects`, and draws an image
    only if it is worth `threshold`. At that, a prompt should take `expected_images`.
    """

    prompts: NonNegativeInt = 0
    instruction: str | None = None
    instruction_text: str | None = None
    comparisons: tuple[Comparison, ...] = ()
    repairs: dict[Kind, tuple[Repair, ...]] = {}  # noqa: RUF012
    parameters: Parameters = Parameters()
    effects: dict[str, dict[Kind, Effect]] = {}  # noqa: RUF012
    threshold: NonNegativeFloat = 0
    expected_images: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_2(cls, stored: Any) -> Any:
        """Its effects came from no experiment, so only its repairs are kept."""
        if not (isinstance(stored, dict) and isinstance(kinds := stored.get("kinds"), dict)):
            return stored
        chapters = ((kind, own) for kind, own in kinds.items() if isinstance(own, dict))
        return {"repairs": {kind: own["repairs"] for kind, own in chapters if own.get("repairs")}}

    def only_repairs(self) -> "Playbook":
        """What is still of use under other models, templates or tactics."""
        return Playbook(repairs=self.repairs)
