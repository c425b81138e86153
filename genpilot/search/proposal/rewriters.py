"""Writers that see no image: an instruction, an earlier run, a trained rewriter, the baselines."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.configs.settings import Settings
from genpilot.ports import PromptError
from genpilot.records import EARLIER, ORIGINAL, REWRITER, Edit
from genpilot.search.arms import instructions_of
from genpilot.search.context import Search
from genpilot.search.proposal.entry import Attempt, Draft, Order, entrants
from genpilot.search.proposal.exact import fixed_text
from genpilot.search.proposal.guard import terms_to_keep

AGAIN = 0.7  # The temperature after a refusal. The likeliest reply would only come again.
FREE_INSTRUCTION = next(iter(roles.INSTRUCTIONS.values())).text


def has_earlier(search: Search) -> bool:
    return bool(search.state.earlier and search.state.earlier.rewrite)


async def write_openings(search: Search, names: list[str]) -> None:
    """Have each named instruction, or `EARLIER`, rewrite the prompt, and note it in the state."""
    found = await entrants(search, [_opening(search, name) for name in names])
    for name, admitted in zip(names, found, strict=True):
        if admitted is not None:
            search.state.openings[name] = admitted[0] if admitted else ORIGINAL


def _opening(search: Search, name: str) -> Order:
    state, settings = search.state, search.settings

    async def earlier(_: Attempt) -> list[Draft]:
        assert state.earlier and state.earlier.rewrite
        return whole(state.earlier.rewrite, EARLIER)

    async def trained(_: Attempt) -> list[Draft]:
        with suppress(PromptError):  # The refiner can still repair the original.
            return whole(await applied(search.agents, settings, state.prompt), REWRITER)
        return []

    async def instructed(attempt: Attempt) -> list[Draft]:
        values = rewrite_values(settings, state.prompt)
        values |= {
            "instruction": instructions_of(settings)[name].text,
            "keep": await asyncio.to_thread(fixed_text, state.prompt, terms_to_keep(search)),
            "room": await search.generator.spare_tokens(state.prompt),
            "refusal": attempt.refusal,
        }
        reply = await search.agents.ask(roles.REWRITE.with_room_for(state.prompt), **values)
        return whole(reply.text, "instruction", name)

    if name in (EARLIER, REWRITER):
        return Order(earlier if name == EARLIER else trained, must_be_new=False)
    return Order(instructed, tries=min(search.options.tries, 2), must_be_new=False)


def rewrite_values(settings: Settings, prompt: str) -> dict[str, Any]:
    """For the role `rewrite`, when nothing is known of the generator."""
    return {
        "prompt": prompt,
        "instruction": FREE_INSTRUCTION,
        "add_detail": settings.search.add_detail,
        "room": None,
        **dict.fromkeys(("advice", "repairs", "keep", "refusal"), ()),
    }


async def free_rewrite(agents: Agents, settings: Settings, prompt: str) -> str:
    """What anyone can have for no image. Under `rewrite-model` the refiner may not take JSON."""
    role = roles.REWRITE.with_room_for(prompt)
    if settings.search.instruction:
        role = replace(role, seat="agent")
    return (await agents.ask(role, **rewrite_values(settings, prompt))).text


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


def whole(text: str, proposer: str, tactic: str | None = None) -> list[Draft]:
    return [Draft(text, proposer, (Edit(segment=None, tactic=tactic or proposer, text=text),))]
