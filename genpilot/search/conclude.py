"""Decide what the user gets, and which images go with it."""

from genpilot.records import (
    ORIGINAL,
    Confirmation,
    ImageKind,
    KeptImage,
    Purpose,
    Result,
    Score,
    Status,
    StopReason,
)
from genpilot.search.context import Search


def conclude(search: Search, reason: StopReason, confirmation: Confirmation | None) -> Result:
    state, options = search.state, search.options
    accepted = options.accept != "confirmed" or (confirmation and confirmation.passed)
    returned = state.best.id if accepted else ORIGINAL
    purpose: Purpose = "confirmation" if confirmation else "search"
    before, after = _showcase(search, returned)
    status: Status = "improved" if returned != ORIGINAL else "no_gain"
    if returned == ORIGINAL and not search.failing(ORIGINAL):
        status = "already_good"

    def fixed_in(question: int) -> int | None:
        if status != "improved" or question in state.failing(returned, options.threshold, purpose):
            return None
        passing = (n for n, c in enumerate(state.leaders) if question not in search.failing(c))
        return next(passing, state.leaders.index(returned))

    scores = state.score(ORIGINAL, purpose), state.score(returned, purpose)
    if options.method == "best-of-n":
        scores = before.value or 0, (after or before).value or 0
    return Result(
        status=status,
        candidate=returned,
        score_before=scores[0],
        score_after=scores[1],
        stop_reason=reason,
        confirmation=confirmation,
        fixed_in=tuple(fixed_in(error.question) for error in state.errors),
        images=_kept(search, before, after),
    )


def _showcase(search: Search, returned: int) -> tuple[Score, Score | None]:
    """An image of the original and the best of the rewrite, on one seed if they share any."""
    state = search.state
    old, new = state.judged(ORIGINAL), state.judged(returned)
    if search.options.method == "best-of-n":
        return old[0], max(old, key=lambda score: score.value or 0)
    if returned == ORIGINAL:
        return old[0], None
    pairs = [(a, b) for a in old for b in new if a.seed == b.seed] or [(old[0], b) for b in new]
    return max(pairs, key=lambda pair: (pair[1].value or 0) - (pair[0].value or 0))


def _kept(search: Search, before: Score, after: Score | None) -> tuple[KeptImage, ...]:
    state, wanted = search.state, search.settings.images
    remembered = {(entry.candidate, entry.image) for entry in state.memory}
    kinds: list[tuple[ImageKind, Score | None]] = [("before", before), ("after", after)]
    for score in state.scores:
        kind: ImageKind = "memory" if (score.candidate, score.image) in remembered else "other"
        if score not in (before, after) and wanted in ("all", kind):
            kinds.append((kind, score))
    return tuple(
        KeptImage(kind=kind, name=score.image, candidate=score.candidate, seed=score.seed)
        for kind, score in kinds
        if score and score.image
    )
