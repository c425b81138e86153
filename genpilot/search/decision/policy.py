"""What the loop asks of a policy, and what all policies share: the budget and the result."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence

from genpilot.configs.settings import SearchSettings
from genpilot.records import ORIGINAL, ImageKind, KeptImage, Purpose, Result, Score, StopReason
from genpilot.search.context import Search
from genpilot.search.decision.acceptance import Higher, Ruling
from genpilot.search.diagnosis.branches import score_original
from genpilot.search.proposal.entry import Order


class Policy(ABC):
    """It holds nothing of any prompt, so a search can go on from any checkpoint."""

    def __init__(self, options: SearchSettings, acceptance: Higher) -> None:
        self.options, self.acceptance = options, acceptance

    async def examine(self, search: Search) -> None:
        """Score the original, and learn of it what the rounds will need."""
        await score_original(search)

    def stop_reason(self, search: Search) -> StopReason | None:
        return "rounds" if search.state.rounds else None

    @abstractmethod
    def orders(self, search: Search) -> list[Order]:
        """What the proposer is to write for the next round."""

    @abstractmethod
    async def select(self, search: Search, entrants: Sequence[int]) -> int:
        """Spend a round's images, and name the best prompt so far."""

    @property
    def least_images(self) -> int:
        """The smallest budget in which a rewrite can be tried and accepted."""
        return 2 * self.options.seeds + self.acceptance.reserve

    @property
    def most_images(self) -> int:
        """An upper bound for one prompt."""
        return self.least_images

    def images_left(self, search: Search) -> int:
        """The images that the rounds can draw and judge, with room still left to confirm."""
        usage, cost, options = search.state.usage, search.state.cost, self.options
        left = options.max_images - cost.images if options.max_images else sys.maxsize
        if options.max_tokens:
            # Each question repeats its image, which a server that caches it reads only once.
            spent = {role: used.tokens - used.cached_tokens for role, used in usage.items()}
            judging = max(1, spent.get("answer", 0) + spent.get("rate", 0))
            left = min(left, (options.max_tokens - sum(spent.values())) * cost.images // judging)
        return max(0, left - self.acceptance.reserve)

    async def decide(self, search: Search, reason: StopReason) -> Result:
        state = search.state
        if state.best.id == ORIGINAL:
            ruling = Ruling("no_gain", _why_none(search, reason))
        else:
            ruling = await self.acceptance.rule(search, state.best.id)
        if not ruling.accepted and not search.faults(ORIGINAL):
            ruling = Ruling("already_good", "Its images pass every question.", ruling.confirmation)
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


def _why_none(search: Search, reason: StopReason) -> str:
    rewrites = search.state.candidates[1:]
    drawn = sum(bool(search.state.judged(candidate.id)) for candidate in rewrites)
    refused = sum(bool(candidate.rejection) for candidate in rewrites)
    lost = len(rewrites) - drawn - refused
    return (
        f"No rewrite came out ahead: {drawn} scored, and {refused} refused by the guard."
        + f" No image of {lost} more could be scored." * bool(lost)
        + " The budget ended the search." * (reason == "budget")
    )


def _showcase(search: Search, returned: int) -> tuple[Score, Score | None]:
    """An image of the original and the best of the rewrite, on one seed if they share any."""
    old, new = search.state.judged(ORIGINAL), search.state.judged(returned)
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
