"""The paper's baselines: more seeds, or one rewrite. They stand in for the search's rounds."""

from dataclasses import replace

from genpilot.agents import roles
from genpilot.records import ORIGINAL, Candidate
from genpilot.search import guard
from genpilot.search.budget import images_left
from genpilot.search.context import Search
from genpilot.search.score import score


async def best_of_n(search: Search) -> int:
    images = len(search.state.scores) + images_left(search.state, search.options)
    await score(search, [ORIGINAL], min(search.options.seeds, images))
    return ORIGINAL


async def rewrite_once(search: Search) -> int:
    state, options = search.state, search.options
    text = (await _rewrite(search)).strip()
    if text == state.prompt.strip():
        return ORIGINAL
    rejection = await guard.rejection(search, text)
    rewrite = Candidate(
        id=1, round=1, text=text, pieces=(text,), parent=ORIGINAL, rejection=rejection
    )
    state.candidates.append(rewrite)
    if not rejection:
        await score(search, [rewrite.id], options.diagnosis_images)
    if not state.judged(rewrite.id):
        return ORIGINAL
    higher = state.score(rewrite.id) > state.score(ORIGINAL)
    return rewrite.id if higher or options.accept == "always" else ORIGINAL


async def _rewrite(search: Search) -> str:
    prompt, instruction = search.state.prompt, search.options.instruction
    if not instruction:
        return (await search.agents.ask(roles.REWRITE.with_room_for(prompt), prompt=prompt)).text
    # A completion model has no end of its own: it writes until it is stopped.
    plain = search.settings.seat("refiner").format == "plain"
    role = replace(roles.INSTRUCT.with_room_for(prompt), must_end=not plain)
    text = await search.agents.ask(role, instruction=instruction, prompt=prompt)
    return prompt.rstrip() + text if plain and instruction.endswith("{prompt}") else text
