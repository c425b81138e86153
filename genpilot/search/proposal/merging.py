"""Branch merge (equation 6): put edits into the text that they repair."""

from collections.abc import Awaitable, Callable, Sequence

from genpilot.agents import roles
from genpilot.records import Candidate, Edit, SearchState
from genpilot.search.context import Search
from genpilot.search.diagnosis.segments import splice

Merge = Callable[[Search, Candidate, Sequence[Edit]], Awaitable[str]]

MOST_SEGMENTS = 8  # That one round repairs.


def by_segment(
    state: SearchState, parent: Candidate, faults: Sequence[int]
) -> dict[int | None, list[int]]:
    """The faults of each segment, worst first; or all under None, if only the whole will do."""
    groups: dict[int | None, list[int]] = {}
    for fault in faults:
        groups.setdefault(state.questions[fault].segment, []).append(fault)
    # No one segment can bring a prompt under the generator's limit.
    divisible = len(state.segments) > 1 and not state.overflow and state.wording(parent, 0)
    if None in groups or not divisible:
        return {None: list(faults)}
    return dict(list(groups.items())[:MOST_SEGMENTS])


async def spliced(search: Search, parent: Candidate, edits: Sequence[Edit]) -> str:
    state, new = search.state, {edit.segment: edit.text for edit in edits}
    places = range(len(state.segments))
    wordings = [new.get(place) or state.wording(parent, place) or "" for place in places]
    return splice(state.prompt, state.segments, wordings)


async def agent_merge(search: Search, parent: Candidate, edits: Sequence[Edit]) -> str:
    text = parent.text
    for edit in edits:
        old = search.state.wording(parent, edit.segment)
        role = roles.MERGE.with_room_for(text + edit.text)
        text = (await search.agents.ask(role, prompt=text, old=old, new=edit.text)).text
    return text
