"""The guard: why a text may not be drawn.

Images are judged against the original's checklist in any case. So its real work is what no judge
sees: a lost trigger word, a new subject, a requirement that the generator meets by luck.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from genpilot.agents import roles
from genpilot.configs.settings import MAX_PROMPT_LENGTH
from genpilot.ports import PromptError
from genpilot.search.context import Search, together
from genpilot.search.proposal.exact import changes

Check = Callable[[Search, str], Awaitable[str | None]]


class Guard:
    def __init__(self, checks: Sequence[Check]) -> None:
        self._checks = checks

    async def refusal(self, search: Search, text: str) -> str | None:
        """The first check's objection, as `kind: detail`, or None."""
        for check in self._checks:
            if refusal := await check(search, text):
                return refusal
        return None


def terms_to_keep(search: Search) -> list[str]:
    row = search.state.row_settings
    return [*search.options.keep, *(row.keep if row else ()), *search.state.keep]


async def exact_checks(search: Search, text: str) -> str | None:
    state = search.state
    if len(text) > MAX_PROMPT_LENGTH:
        return f"length: it has over {MAX_PROMPT_LENGTH:,} characters"
    # If the original is past the limit too, moving the missed part forward is a real repair.
    if (excess := -await search.generator.spare_tokens(text) - state.overflow) > 0:
        return f"length: {excess} tokens too long for the generator"
    found = await asyncio.to_thread(list, changes(state.prompt, text, terms_to_keep(search)))
    return "; ".join(found[:3]) or None


async def meaning(search: Search, text: str) -> str | None:
    """Is anything on the checklist lost, and has anything crept in? One question would blur them.

    The agent is asked for its reason only if it objects.
    """
    state, options = search.state, search.options
    values = {
        "original": state.prompt,
        "rewrite": text,
        "checklist": [question for question in state.questions if question.span],
        "wishes": [question for question in state.questions if not question.span],
        "add_detail": options.add_detail,
    }
    questions = roles.GUARD, roles.SCREEN
    verdicts = await together(search.agents.yes_or_no(role, None, **values) for role in questions)
    if min(verdict.p_yes for verdict in verdicts) >= options.guard_threshold:
        return None
    with suppress(PromptError):
        return f"meaning: {(await search.agents.ask(roles.OBJECT, None, **values)).reason}"
    return "meaning: it asks for another picture"
