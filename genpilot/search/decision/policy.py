"""What the loop asks of a policy, and the result that all policies build alike."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

from genpilot.configs.settings import SearchSettings
from genpilot.records import (
    ORIGINAL,
    ImageKind,
    KeptImage,
    Result,
    Score,
    SearchState,
    Status,
    StopReason,
)
from genpilot.search.context import Search
from genpilot.search.decision import reasons


class Ruling(NamedTuple):
    """`candidate` is the text that the user gets. `Result` explains the rest."""

    candidate: int
    status: Status
    reason: str
    expected_gain: float | None = None
    p_better: float | None = None
    confirmed: bool = False


class Policy(ABC):
    """It holds nothing of any prompt, so a search can go on from any checkpoint."""

    def __init__(self, options: SearchSettings) -> None:
        self.options = options

    async def examine(self, search: Search) -> None:  # noqa: B027
        """Learn of the scored original what the rounds will need."""

    @abstractmethod
    async def play_round(self, search: Search) -> int | StopReason:
        """Write and draw, and name the best prompt so far; or do nothing, and say why."""

    @abstractmethod
    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        """Which text the user gets, and why."""

    @property
    @abstractmethod
    def least_images(self) -> int:
        """The smallest cap under which it can do its work, before the audit."""

    @property
    def most_images(self) -> int | None:
        """For a prompt, before the audit. None if the launch's budget decides."""
        return self.least_images

    def contenders(self, state: SearchState) -> Collection[int]:
        """The candidates whose images a later round may need."""
        return ORIGINAL, state.best.id

    async def decide(self, search: Search, reason: StopReason) -> Result:
        state, ruling = search.state, await self.rule(search, reason)
        returned = ruling.candidate
        if returned != ORIGINAL:  # A fault may have cut the last round short of naming it.
            state.leaders[-1] = returned
        by_round = [search.failing(leader) for leader in state.leaders]

        def fixed_in(question: int) -> int | None:
            if returned == ORIGINAL or question in by_round[-1]:
                return None
            return next(n for n, failing in enumerate(by_round) if question not in failing)

        return Result(
            **ruling._asdict(),
            score_before=state.score(ORIGINAL),
            score_after=state.score(returned),
            stop_reason=reason,
            fixed_in=tuple(fixed_in(error.question) for error in state.errors),
            images=kept_images(search, *_showcase(state, returned)),
        )


def keep_original(search: Search, reason: StopReason) -> Ruling:
    if search.faults(ORIGINAL):
        return Ruling(ORIGINAL, "no_gain", reasons.kept(search, reason))
    return Ruling(ORIGINAL, "already_good", reasons.good(search))


def round_limit(leaders: list[int], options: SearchSettings) -> StopReason | None:
    """`leaders` has the best prompt before the refiner's first round, and after each."""
    if len(leaders) > options.rounds:
        return "rounds"
    return (
        "stalled"
        if leaders[-options.patience - 1 :] == leaders[-1:] * (options.patience + 1)
        else None
    )


def _showcase(state: SearchState, returned: int) -> tuple[Score, Score | None]:
    """An image of the original and the best of the rewrite, on one seed if they share any."""
    old, new = state.judged(ORIGINAL), state.judged(returned)
    if returned == ORIGINAL:
        return old[0], None
    pairs = [(a, b) for a in old for b in new if a.seed == b.seed] or [(old[0], b) for b in new]
    return max(pairs, key=lambda pair: (pair[1].value or 0) - (pair[0].value or 0))


def kept_images(search: Search, before: Score, after: Score | None) -> tuple[KeptImage, ...]:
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
