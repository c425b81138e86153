"""The memory of earlier rounds (equation 10)."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from genpilot.agents import roles
from genpilot.ports import PromptError
from genpilot.records import ORIGINAL, Candidate, Memory
from genpilot.search.context import Search, together

RECALLED = 6

Summarize = Callable[[Search, int], Awaitable[str]]


class Recollection(NamedTuple):
    text: str
    score: float
    summary: str


async def remember(search: Search, sampled: Sequence[int], summarize: Summarize) -> None:
    state = search.state

    async def entry(candidate: int) -> Memory:
        return Memory(
            round=len(state.leaders),
            candidate=candidate,
            image=str(state.worst(candidate).image),
            score=state.score(candidate),
            summary=await summarize(search, candidate),
        )

    state.memory += await together(map(entry, filter(state.judged, sampled)))


async def agent_summary(search: Search, candidate: int) -> str:
    questions = search.state.questions
    if not (wrong := [questions[q].text for q in search.faults(candidate)]):
        return _counts(search, candidate)
    try:
        fixed = _fixed(search, candidate)
        return (await search.agents.ask(roles.SUMMARIZE, fixed=fixed, failing=wrong)).summary
    except PromptError:
        return _counts(search, candidate)


async def counted_summary(search: Search, candidate: int) -> str:
    """The agent would see no more than these counts, so this spares a request."""
    return _counts(search, candidate)


def _fixed(search: Search, candidate: int) -> list[str]:
    failing = search.failing(candidate)
    return [search.state.questions[q].text for q in search.faults(ORIGINAL) if q not in failing]


def _counts(search: Search, candidate: int) -> str:
    if not (faults := search.faults(candidate)):
        return "Every question passes."
    counts = ((search.state.questions[q].text, search.count(candidate, q)) for q in faults)
    lines = [f"“{text}” failed in {own.failed} of {own.images} images." for text, own in counts]
    return " ".join([*lines, *(f"“{text}” is fixed." for text in _fixed(search, candidate))])


def recall(search: Search, parent: Candidate, segment: int | None) -> list[Recollection]:
    """What the refiner is shown: the latest entries, weakest first.

    The text under repair is left out, since its faults are listed as they stand now. One that has
    been drawn again since its entry is summarized anew, so that no stale verdict is shown.
    """
    state = search.state
    latest = {entry.candidate: entry for entry in state.memory if entry.candidate != parent.id}
    found = []
    for candidate, entry in list(latest.items())[-RECALLED:]:
        text, score = state.wording(state.candidates[candidate], segment), state.score(candidate)
        if text and text != state.wording(parent, segment):
            summary = entry.summary if score == entry.score else _counts(search, candidate)
            found.append(Recollection(text, score, summary))
    return sorted(found, key=lambda recollection: recollection.score)
