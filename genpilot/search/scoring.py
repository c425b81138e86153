"""Draw candidates, and judge their images against the original's checklist."""

from collections.abc import Iterable, Sequence
from itertools import count

from genpilot.ports import NoImage, PromptError
from genpilot.records import Score
from genpilot.search.context import Search, together

Place = tuple[int, int]  # A candidate, and which of its seeds.


async def draw(search: Search, candidate: int, images: int) -> None:
    """Draw now what `score` will judge later."""
    slots = _slots(search, ((candidate, index) for index in range(images)))
    _store(search, await together(_drawn(search, slot) for slot in slots))


async def score(search: Search, candidates: Sequence[int], images: int) -> None:
    """Bring each candidate up to `images` scores. Nothing is drawn or asked twice.

    A fault leaves a score missing. It is raised only if no candidate has any score.
    """
    places = ((candidate, index) for candidate in candidates for index in range(images))
    faults = await complete_scores(search, _slots(search, places))
    if faults and not any(map(search.state.judged, candidates)):
        raise faults[0]


async def score_at(search: Search, places: Iterable[Place]) -> list[Score]:
    """These very images, in order. A fault only leaves a score missing."""
    places = list(places)
    await complete_scores(search, _slots(search, dict.fromkeys(places)))
    return _slots(search, places)


def next_seed(search: Search, *candidates: int) -> int:
    """The index of the first seed on which none of the candidates has been drawn."""
    taken = {(score.candidate, score.seed) for score in search.state.scores}
    return next(
        index
        for index in count()
        if taken.isdisjoint((candidate, search.seed(candidate, index)) for candidate in candidates)
    )


async def complete_scores(search: Search, slots: Sequence[Score]) -> list[PromptError]:
    """Draw what is not drawn, and ask what is not asked. Returns the faults."""
    faults = []

    async def complete(slot: Score) -> Score:
        try:
            slot = await _drawn(search, slot)
            return await _judged(search, slot)
        except PromptError as fault:
            faults.append(fault)
            return slot.model_copy(update={"missing": fault.kind, "answers": (), "value": None})

    _store(search, await together(map(complete, slots)))
    return faults


def _slots(search: Search, places: Iterable[Place]) -> list[Score]:
    known = {(score.candidate, score.seed): score for score in search.state.scores}
    round_ = len(search.state.leaders)
    return [
        known.get((candidate, seed))
        or Score(candidate=candidate, round=round_, purpose="search", seed=seed)
        for candidate, seed in ((own, search.seed(own, index)) for own, index in places)
    ]


def _store(search: Search, scores: Sequence[Score]) -> None:
    merged = {(score.candidate, score.seed): score for score in [*search.state.scores, *scores]}
    search.state.scores = list(merged.values())


async def _drawn(search: Search, slot: Score) -> Score:
    if slot.image or slot.missing:
        return slot
    try:
        picture = await search.draw(search.state.candidates[slot.candidate].text, slot.seed)
    except NoImage as fault:
        return slot.model_copy(update={"missing": fault.kind})
    if not search.state.questions:  # It will wait for them.
        await search.set_aside(picture)
    return slot.model_copy(update={"image": picture.name})


async def _judged(search: Search, slot: Score) -> Score:
    unasked = search.state.questions[len(slot.answers) :]
    if slot.missing or (slot.value is not None and not unasked):
        return slot
    judge, picture = search.parts.judge, await search.picture(slot.image)
    verdicts = await judge.answer(search, picture, unasked)
    search.state.answered_by.update(verdict.source for verdict in verdicts)
    answers = (*slot.answers, *(verdict.p_yes for verdict in verdicts))
    return await judge.value(search, picture, slot.model_copy(update={"answers": answers}))
