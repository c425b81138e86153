"""How a text becomes a candidate: a writer drafts it, and the guard admits it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from genpilot.ports import PromptError
from genpilot.records import ORIGINAL, Candidate, Edit
from genpilot.search.context import Search, together, tolerantly
from genpilot.search.proposal.guard import doubt_terms


class Draft(NamedTuple):
    text: str
    proposer: str
    edits: tuple[Edit, ...]
    parent: int = ORIGINAL


class Attempt(NamedTuple):
    """What a writer is told: how many drafts are `wanted`, and why its last was refused."""

    number: int
    wanted: int
    refusal: str | None


class Order(NamedTuple):
    """A request for candidates. `write` raises `PromptError` only if it could write no draft.

    Unless it `must_be_new`, a text that is a candidate already will do.
    """

    write: Callable[[Attempt], Awaitable[list[Draft]]]
    wanted: int = 1
    tries: int = 1
    must_be_new: bool = True


async def entrants(search: Search, orders: Sequence[Order]) -> list[list[int] | None]:
    """For each order, the candidates that the guard passed; or None if a fault left it no draft.

    Raises `PromptError` if that is so of them all. Candidates are numbered in the order of the
    orders, whichever is written first, so that a search can be repeated.
    """
    state = search.state
    entered: dict[int, list[int]] = {}  # By the order's place, refused or not.

    def admitted(place: int) -> list[int]:
        return [c for c in entered.get(place, ()) if not state.candidates[c].rejection]

    async def write(place: int, number: int) -> tuple[int, list[Draft]]:
        refusals = [state.candidates[candidate].rejection for candidate in entered.get(place, ())]
        wanted = orders[place].wanted - len(admitted(place))
        return place, await orders[place].write(Attempt(number, wanted, ([None, *refusals])[-1]))

    for number in range(max(order.tries for order in orders)):
        unfilled = [
            place
            for place, order in enumerate(orders)
            if number < order.tries and len(admitted(place)) < order.wanted
        ]
        known = len(state.candidates)
        try:
            written = await tolerantly(write(place, number) for place in unfilled)
            await _admit(search, [draft for _, drafts in written for draft in drafts])
        except PromptError:
            if not entered:
                raise
            break
        for place, drafts in written:
            found = dict.fromkeys(state.find(draft.text) for draft in drafts)
            first = known if orders[place].must_be_new else ORIGINAL
            entered.setdefault(place, []).extend(c for c in found if c is not None and c >= first)

    for place, candidates in entered.items():
        if candidates and not admitted(place):
            await _reconsider(search, list(dict.fromkeys(candidates)))
    return [admitted(place) if place in entered else None for place in range(len(orders))]


async def _admit(search: Search, drafts: Sequence[Draft]) -> None:
    """Store each new draft as a candidate, with the guard's verdict."""
    state, fresh = search.state, dict[str, Draft]()
    for draft in drafts:
        if state.find(draft.text) is None:
            fresh.setdefault(draft.text.strip(), draft)

    async def guarded(draft: Draft) -> tuple[Draft, str | None]:
        return draft, await search.parts.guard.refusal(search, draft.text)

    for draft, refusal in await tolerantly(map(guarded, fresh.values())):
        place = {"id": len(state.candidates), "round": len(state.leaders), "rejection": refusal}
        state.candidates.append(Candidate.model_validate(draft._asdict() | place))


async def _reconsider(search: Search, refused: Sequence[int]) -> None:
    """All that an order brought was refused, so the fault may lie in the terms to keep."""
    candidates = search.state.candidates
    texts = [candidates[candidate].text for candidate in refused]
    with suppress(PromptError):
        if await doubt_terms(search, texts):
            verdicts = await together(search.parts.guard.refusal(search, text) for text in texts)
            for candidate, refusal in zip(refused, verdicts, strict=True):
                candidates[candidate] = candidates[candidate].model_copy(
                    update={"rejection": refusal}
                )
