"""What the loop asks of a policy, and what all policies share: the budget and the result."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from genpilot.configs.settings import SearchSettings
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
from genpilot.search.proposal.entry import Order


class Ruling(NamedTuple):
    status: Status
    reason: str
    confirmation: Confirmation | None = None
    expected_gain: float | None = None
    p_better: float | None = None

    @property
    def accepted(self) -> bool:
        return self.status in ("improved", "rewritten")


class Policy(ABC):
    """It holds nothing of any prompt, so a search can go on from any checkpoint."""

    def __init__(self, options: SearchSettings, reserve: int) -> None:
        """`reserve` is the images of a prompt's cap that the rounds leave for what follows."""
        self.options, self.reserve = options, reserve

    @abstractmethod
    async def examine(self, search: Search) -> None:
        """Score the original, and learn of it what the rounds will need."""

    @abstractmethod
    async def plan(self, search: Search) -> list[Order] | StopReason:
        """What the proposer is to write for the next round, or why there is none."""

    @abstractmethod
    async def select(self, search: Search, entrants: Sequence[int]) -> int:
        """Spend a round's images, and name the best prompt so far."""

    @abstractmethod
    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        """Whether the user gets the best prompt so far, and why."""

    @property
    def least_images(self) -> int:
        """The smallest cap under which a rewrite can be tried and accepted."""
        return 2 * self.options.seeds + self.reserve

    @property
    def most_images(self) -> float:
        """An upper bound for the mean over any catalog, before the audit."""
        return self.least_images

    def images_left(self, search: Search) -> int:
        """The images that the rounds can still draw and judge under the prompt's own caps."""
        usage, cost, options = search.state.usage, search.state.cost, self.options
        left = options.max_images - cost.images if options.max_images else sys.maxsize
        if options.max_tokens:
            # Each question repeats its image, which a server that caches it reads only once.
            spent = {role: used.uncached for role, used in usage.items()}
            judging = max(1, sum(spent.get(role, 0) for role in ("answer", "survey", "rate")))
            spare = options.max_tokens - sum(spent.values()) - search.agents.headroom
            left = min(left, spare * cost.images // judging)
        return max(0, left - self.reserve)

    async def decide(self, search: Search, reason: StopReason) -> Result:
        state, ruling = search.state, await self.rule(search, reason)
        returned = state.best.id if ruling.accepted else ORIGINAL
        purpose: Purpose = "confirmation" if ruling.confirmation else "search"
        left = set(search.failing(returned, purpose))
        by_round = [set(search.failing(leader)) for leader in state.leaders]

        def fixed_in(question: int) -> int | None:
            if not ruling.accepted or question in left:
                return None
            passing = (n for n, failing in enumerate(by_round) if question not in failing)
            return next(passing, state.leaders.index(returned))

        return Result(
            **ruling._asdict(),
            candidate=returned,
            score_before=state.score(ORIGINAL, purpose),
            score_after=state.score(returned, purpose),
            stop_reason=reason,
            fixed_in=tuple(fixed_in(error.question) for error in state.errors),
            images=kept_images(search, *_showcase(search, returned)),
        )


def _showcase(search: Search, returned: int) -> tuple[Score, Score | None]:
    """An image of the original and the best of the rewrite, on one seed if they share any."""
    old, new = search.state.pictured(ORIGINAL), search.state.pictured(returned)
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
