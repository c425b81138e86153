"""The guard: why a text may not be drawn.

Images are judged against the original's checklist in any case. So its real work is what no judge
sees: a lost trigger word, a new subject, a requirement that the generator meets by luck.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice

from genpilot.agents import roles
from genpilot.configs.settings import MAX_PROMPT_LENGTH
from genpilot.ports import PromptError
from genpilot.search.context import Search, together
from genpilot.search.proposal.exact import changes, lost_terms

Check = Callable[[Search, str], Awaitable[str | None]]

DECLINED = "declined: a reviewer turned this text down"


class Guard:
    def __init__(self, checks: Sequence[Check]) -> None:
        self._checks = checks

    async def refusal(self, search: Search, text: str) -> str | None:
        """The first check's objection, as `kind: detail`, or None."""
        for check in self._checks:
            if refusal := await check(search, text):
                return refusal
        return None


async def not_declined(search: Search, text: str) -> str | None:
    return DECLINED if search.state.is_declined(text) else None


def terms_to_keep(search: Search) -> list[str]:
    row = search.state.row_settings
    return [*search.options.keep, *(row.keep if row else ()), *search.state.keep]


async def doubt_terms(search: Search, texts: Sequence[str]) -> bool:
    """Ask the agent again about each of its own terms that all these refused texts lack.

    It may have listed ordinary words, and then no rewrite could pass. Those are dropped. Returns
    whether any was.

    Without the agent's guard, only the terms keep a subject from being lost. Then they are not
    doubted once a rewrite has kept them all.
    """
    state = search.state
    if not search.options.guard and any(not other.rejection for other in state.candidates[1:]):
        return False
    lost = [term for term in state.keep if all(lost_terms(state.prompt, t, [term]) for t in texts)]
    verdicts = await together(
        search.agents.yes_or_no(roles.TERM, None, prompt=state.prompt, term=term) for term in lost
    )
    ordinary = [term for term, verdict in zip(lost, verdicts, strict=True) if verdict.p_yes < 0.5]
    state.keep = [term for term in state.keep if term not in ordinary]
    return bool(ordinary)


async def exact_checks(search: Search, text: str) -> str | None:
    # If the original is past the limit too, moving the missed part forward is a real repair.
    excess = -await search.generator.spare_tokens(text) - search.state.overflow
    prompt, terms = search.state.prompt, terms_to_keep(search)
    return await asyncio.to_thread(exact_refusal, prompt, text, terms, excess)


def exact_refusal(prompt: str, text: str, terms: Iterable[str], excess: int) -> str | None:
    """`excess` is how many tokens further than the prompt it runs past the generator's limit."""
    if len(text) > MAX_PROMPT_LENGTH:
        return f"length: it has over {MAX_PROMPT_LENGTH:,} characters"
    if excess > 0:
        return f"length: {excess} tokens too long for the generator"
    return "; ".join(islice(changes(prompt, text, terms), 3)) or None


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
