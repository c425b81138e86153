"""Draw candidates, and judge their images against the original's checklist."""

from collections.abc import Sequence

from genpilot.ports import NoImage, PromptError
from genpilot.records import Purpose, Score
from genpilot.search.context import Search, together


async def draw(search: Search, candidates: Sequence[int], images: int) -> None:
    """Draw now what `score` will judge later."""
    slots = _slots(search, candidates, images, "search")
    _store(search, await together(_drawn(search, slot) for slot in slots))


async def score(
    search: Search, candidates: Sequence[int], images: int, purpose: Purpose = "search"
) -> None:
    """Bring each candidate up to `images` scores. Nothing is drawn or asked twice.

    A fault leaves a score missing. It is raised only if no candidate has any score.
    """
    faults = []

    async def complete(slot: Score) -> Score:
        try:
            slot = await _drawn(search, slot)
            return await _judged(search, slot)
        except PromptError as fault:
            faults.append(fault)
            return slot.model_copy(update={"missing": fault.kind, "answers": (), "value": None})

    _store(search, await together(map(complete, _slots(search, candidates, images, purpose))))
    if faults and not any(search.state.judged(candidate, purpose) for candidate in candidates):
        raise faults[0]


def _slots(search: Search, candidates: Sequence[int], images: int, purpose: Purpose) -> list[Score]:
    known = {(score.candidate, score.seed): score for score in search.state.scores}
    round_ = len(search.state.leaders)
    return [
        known.get((candidate, seed))
        or Score(candidate=candidate, round=round_, purpose=purpose, seed=seed)
        for candidate in candidates
        for seed in (search.seed(candidate, index, purpose) for index in range(images))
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
