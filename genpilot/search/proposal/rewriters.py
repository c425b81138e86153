"""Proposers that see no image: an earlier run, a trained rewriter, and the baselines' rewrite."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.configs.settings import Settings
from genpilot.ports import PromptError
from genpilot.records import EARLIER, REWRITER, Edit
from genpilot.search.context import Search
from genpilot.search.proposal.entry import Draft, Order, Proposer

AGAIN = 0.7  # The temperature after a refusal. The likeliest reply would only come again.


def _openings(search: Search) -> list[str]:
    """These proposers each have a round to themselves, before the refiner is asked."""
    earlier = search.state.earlier
    return [EARLIER] * bool(earlier and earlier.rewrite) + [REWRITER] * bool(
        search.settings.rewriter
    )


def opening(search: Search) -> str | None:
    """The proposer whose round this is, if it is not the refiner's."""
    return next(iter(_openings(search)[search.state.rounds :]), None)


def counted_leaders(search: Search) -> list[int]:
    """The opening rounds do not count towards any limit."""
    return search.state.leaders[min(len(_openings(search)), search.state.rounds) :]


def openings_first(proposer: Proposer) -> Proposer:
    async def propose(search: Search, order: Order) -> list[Draft]:
        state = search.state
        if not (name := opening(search)):
            return await proposer(search, order)
        if name == EARLIER and state.earlier and state.earlier.rewrite:
            return _whole(state.earlier.rewrite, name)
        with suppress(PromptError):
            return _whole(await applied(search.agents, search.settings, state.prompt), name)
        return []

    return propose


def blind_values(settings: Settings, prompt: str) -> dict[str, Any]:
    """For the role `rewrite`, when nothing is known of the generator."""
    unknown = dict.fromkeys(("advice", "repairs", "keep", "refusal"), ())
    return {"prompt": prompt, "add_detail": settings.search.add_detail, **unknown}


async def rewrite_blind(search: Search, _: Order) -> list[Draft]:
    role = roles.REWRITE.with_room_for(prompt := search.state.prompt)
    reply = await search.agents.ask(role, **blind_values(search.settings, prompt))
    return _whole(reply.text, "rewrite")


async def instructed(search: Search, _: Order) -> list[Draft]:
    text = await as_instructed(search.agents, search.settings, search.state.prompt)
    return _whole(text, "rewrite")


async def as_instructed(
    agents: Agents, settings: Settings, prompt: str, again: bool = False
) -> str:
    """The refiner gets the user's instruction alone. A completion model may continue the prompt."""
    instruction, plain = (
        str(settings.search.instruction),
        settings.seat("refiner").format == "plain",
    )
    text = await _ask(
        agents, roles.CONTINUE if plain else roles.INSTRUCT, instruction, prompt, again
    )
    return (prompt.rstrip() + text if plain and instruction.endswith("{prompt}") else text).strip()


async def applied(agents: Agents, settings: Settings, prompt: str, again: bool = False) -> str:
    """A trained rewriter gets the instruction that it was trained on."""
    assert settings.rewriter
    return (await _ask(agents, roles.APPLY, settings.rewriter.instruction, prompt, again)).strip()


async def _ask(
    agents: Agents, role: roles.Role[str], instruction: str, prompt: str, again: bool
) -> str:
    role = replace(role.with_room_for(prompt), temperature=AGAIN * again)
    return await agents.ask(role, instruction=instruction, prompt=prompt)


def _whole(text: str, proposer: str) -> list[Draft]:
    return [Draft(text, proposer, (Edit(segment=None, tactic=proposer, text=text),))]
