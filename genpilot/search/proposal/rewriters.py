"""Proposers that see no image: an earlier run, and the baselines' single rewrite."""

from genpilot.agents import roles
from genpilot.records import EARLIER, Edit, SearchState
from genpilot.search.context import Search
from genpilot.search.proposal.entry import Draft, Order, Proposer


def untried_rewrite(state: SearchState) -> str | None:
    """The earlier run's rewrite, until it is a candidate."""
    return state.earlier.rewrite if state.earlier and len(state.candidates) == 1 else None


def counted_leaders(state: SearchState) -> list[int]:
    """The round that an earlier run's rewrite had to itself does not count towards any limit."""
    return state.leaders[any(candidate.proposer == EARLIER for candidate in state.candidates) :]


def earlier_first(proposer: Proposer) -> Proposer:
    async def propose(search: Search, order: Order) -> list[Draft]:
        if text := untried_rewrite(search.state):
            return _whole(text, EARLIER)
        return await proposer(search, order)

    return propose


async def rewrite_blind(search: Search, _: Order) -> list[Draft]:
    prompt = search.state.prompt
    reply = await search.agents.ask(roles.REWRITE.with_room_for(prompt), prompt=prompt)
    return _whole(reply.text, "rewrite")


async def instructed(search: Search, _: Order) -> list[Draft]:
    """The model gets the user's instruction alone. A completion model may continue the prompt."""
    prompt, instruction = search.state.prompt, str(search.options.instruction)
    plain = search.settings.seat("refiner").format == "plain"
    role = (roles.CONTINUE if plain else roles.INSTRUCT).with_room_for(prompt)
    text = await search.agents.ask(role, instruction=instruction, prompt=prompt)
    continues = plain and instruction.endswith("{prompt}")
    return _whole((prompt.rstrip() + text if continues else text).strip(), "rewrite")


def _whole(text: str, proposer: str) -> list[Draft]:
    return [Draft(text, proposer, (Edit(segment=None, tactic=proposer, text=text),))]
