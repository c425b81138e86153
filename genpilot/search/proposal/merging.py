"""Branch merge (equation 6): put edits into the best prompt so far."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean

from genpilot.agents import roles
from genpilot.records import Candidate, Edit, SearchState
from genpilot.search.context import Search
from genpilot.search.diagnosis.segments import splice
from genpilot.search.proposal.entry import Draft

Merge = Callable[[Search, Sequence[Edit]], Awaitable[str]]

MOST_SEGMENTS = 8  # That one round repairs.


def by_segment(state: SearchState, faults: Sequence[int]) -> dict[int | None, list[int]]:
    """The faults of each segment, worst first; or all under None, if only the whole will do."""
    groups: dict[int | None, list[int]] = {}
    for fault in faults:
        groups.setdefault(state.questions[fault].segment, []).append(fault)
    # No one segment can bring a prompt under the generator's limit.
    divisible = len(state.segments) > 1 and not state.overflow and state.wording(state.best, 0)
    if None in groups or not divisible:
        return {None: list(faults)}
    return dict(list(groups.items())[:MOST_SEGMENTS])


def with_edits(state: SearchState, parent: Candidate, edits: Sequence[Edit]) -> str:
    new = {edit.segment: edit.text for edit in edits}
    places = range(len(state.segments))
    wordings = [new.get(place) or state.wording(parent, place) or "" for place in places]
    return splice(state.prompt, state.segments, wordings)


async def spliced(search: Search, edits: Sequence[Edit]) -> str:
    return with_edits(search.state, search.state.best, edits)


async def agent_merge(search: Search, edits: Sequence[Edit]) -> str:
    state, text = search.state, search.state.best.text
    for edit in edits:
        old = state.wording(state.best, edit.segment)
        role = roles.MERGE.with_room_for(text + edit.text)
        text = (await search.agents.ask(role, prompt=text, old=old, new=edit.text)).text
    return text


async def combination(search: Search, scored: Sequence[int]) -> list[Draft]:
    """For each segment, the edit that did most for its questions, if any edit helped."""
    state = search.state

    def merit(candidate: int, segment: int) -> float:
        own = [place for place, q in enumerate(state.questions) if q.segment == segment]
        return fmean(image.answers[place] for image in state.judged(candidate) for place in own)

    rivals = sorted(
        (edit.segment, merit(candidate, edit.segment), -rank, edit)
        for rank, candidate in enumerate(scored)
        for edit in state.candidates[candidate].edits
        if edit.segment is not None
    )
    best = {place: edit for place, value, _, edit in rivals if value > merit(state.best.id, place)}
    edits = tuple(best.values())
    return [Draft(await spliced(search, edits), "combination", edits)] if edits else []
