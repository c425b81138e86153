"""One step of a search by evidence: which images come next, and drawing them."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from genpilot.ports import WITHHELD, PromptError
from genpilot.search.context import Search, together
from genpilot.search.decision.field import Choice, Field
from genpilot.search.proposal.entry import admit
from genpilot.search.scoring import score

# A step draws so many images, if they are nearly as good as the best. More would shorten the chain
# of requests, and waste images.
AT_ONCE, NEARLY = 2, 0.7
PROOF = 2  # Images that are kept back, to prove the leader.


def worthwhile(
    search: Search, field: Field, refused: set[Choice], affords: Callable[[int], bool]
) -> list[Choice]:
    """The best few that are worth their price."""
    offers = [offer for offer in field.offers() if offer[1] not in refused]
    least = max(search.budget.market.price, offers[0][0] * NEARLY) if offers else 0
    choices = [choice for worth, choice in offers[:AT_ONCE] if worth >= least]
    while choices and not affords(len(choices) + PROOF):
        choices.pop()
    return choices


def unproven(
    search: Search, field: Field, refused: set[Choice], affords: Callable[[int], bool]
) -> list[Choice]:
    """The text that would be returned, if it still lacks images of its own."""
    hope = field.hope()
    done = isinstance(hope, int) and (
        field.proven(hope) or len(search.state.drawn(hope)) >= 2 * search.options.seeds
    )
    return [hope] if not done and hope not in refused and affords(1) else []


async def draw_each(search: Search, choices: Sequence[Choice]) -> list[Choice]:
    """One more image of each. Returns those that a model would not serve."""
    state = search.state

    async def draw(choice: Choice) -> bool:
        with suppress(PromptError):
            entered = [choice] if isinstance(choice, int) else await admit(search, [choice])
            if entered:
                await score(search, entered, len(state.drawn(entered[0])) + 1)
                return state.drawn(entered[0])[-1].missing in (None, *WITHHELD)
        return False

    served = await together(map(draw, choices))
    # Not in the order of their arrival, so that a search can be repeated.
    state.scores.sort(key=lambda score: (score.round, score.candidate))
    return [choice for choice, done in zip(choices, served, strict=True) if not done]
