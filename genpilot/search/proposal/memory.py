"""The memory of earlier rounds (equation 10)."""

from collections.abc import Sequence
from typing import NamedTuple

from genpilot.agents import roles
from genpilot.ports import PromptError
from genpilot.records import ORIGINAL, Memory, SearchState
from genpilot.search.context import Search, together

RECALLED = 6


class Recollection(NamedTuple):
    text: str
    score: float
    summary: str


async def remember(search: Search, sampled: Sequence[int]) -> None:
    state = search.state

    async def entry(candidate: int) -> Memory:
        return Memory(
            round=len(state.leaders),
            candidate=candidate,
            image=str(state.worst(candidate).image),
            score=state.score(candidate),
            summary=await _summarize(search, candidate),
        )

    state.memory += await together(map(entry, filter(state.judged, sampled)))


async def _summarize(search: Search, candidate: int) -> str:
    questions, failing = search.state.questions, search.failing(candidate)
    if not (wrong := [questions[q].text for q in search.faults(candidate)]):
        return "Every question passes."
    fixed = [questions[q].text for q in search.faults(ORIGINAL) if q not in failing]
    try:
        return (await search.agents.ask(roles.SUMMARIZE, fixed=fixed, failing=wrong)).summary
    except PromptError:
        return f"Still failing: {' '.join(wrong)}"


def recall(state: SearchState, segment: int | None) -> list[Recollection]:
    """What the refiner is shown: the latest entries, and the best prompt's, weakest first."""
    entries = [
        entry
        for age, entry in enumerate(reversed(state.memory))
        if age < RECALLED or entry.candidate == state.best.id
    ]
    return [
        Recollection(text, entry.score, entry.summary)
        for entry in sorted(entries, key=lambda entry: entry.score)
        if (text := state.wording(state.candidates[entry.candidate], segment))
    ]
