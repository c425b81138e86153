"""How a round gets its entrants: a proposer writes drafts, and the guard admits them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from genpilot.ports import PromptError
from genpilot.records import Candidate, Edit
from genpilot.search.context import Search, tolerantly


class Order(NamedTuple):
    """A policy's request for candidates that repair these questions of the best prompt."""

    faults: Sequence[int]
    wanted: int
    tries: int = 1


class Draft(NamedTuple):
    """Its edits are of the best prompt so far, unless it names another `parent`."""

    text: str
    proposer: str
    edits: tuple[Edit, ...]
    parent: int | None = None


# Up to as many drafts as are wanted. Raises `PromptError` only if it could write none.
Proposer = Callable[[Search, Order], Awaitable[list[Draft]]]


async def entrants(search: Search, orders: Sequence[Order]) -> list[int]:
    """Fill the orders. Each try sees the drafts before it, and why any was refused."""
    admitted: list[int] = []

    async def propose(order: Order) -> tuple[Order, list[Draft]]:
        return order, await search.parts.proposer(search, order)

    while orders:
        try:
            written = await tolerantly(map(propose, orders))
            entered = await admit(search, [draft for _, drafts in written for draft in drafts])
        except PromptError:
            if admitted:
                break
            raise
        admitted += entered
        texts = {search.state.candidates[entrant].text for entrant in entered}
        orders = [
            Order(order.faults, missing, order.tries - 1)
            for order, drafts in written
            if (missing := order.wanted - len(texts.intersection(d.text for d in drafts))) > 0
            and order.tries > 1
        ]
    return admitted


async def admit(search: Search, drafts: Sequence[Draft]) -> list[int]:
    """Store each new draft as a candidate, with the guard's verdict. Returns those that pass."""
    state, first = search.state, len(search.state.candidates)
    known = {candidate.text.strip() for candidate in state.candidates}
    fresh = {draft.text: draft for draft in drafts if draft.text.strip() not in known}

    async def guarded(draft: Draft) -> tuple[Draft, str | None]:
        return draft, await search.parts.guard.refusal(search, draft.text)

    for draft, refusal in await tolerantly(map(guarded, fresh.values())):
        state.candidates.append(
            Candidate(
                id=len(state.candidates),
                round=len(state.leaders),
                text=draft.text,
                parent=state.best.id if draft.parent is None else draft.parent,
                proposer=draft.proposer,
                edits=draft.edits,
                rejection=refusal,
            )
        )
    return [candidate.id for candidate in state.candidates[first:] if not candidate.rejection]
