"""The search as published: an image for each candidate, then more for the best cluster's best."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial

from genpilot.records import StopReason
from genpilot.search.context import Search
from genpilot.search.decision.cluster import best_cluster, cluster_round
from genpilot.search.decision.scheduled import Scheduled
from genpilot.search.diagnosis.branches import diagnose
from genpilot.search.proposal.entry import Order
from genpilot.search.proposal.memory import remember
from genpilot.search.proposal.merging import MOST_SEGMENTS, by_segment
from genpilot.search.proposal.rewriters import counted_leaders, opening
from genpilot.search.scoring import score


class Paper(Scheduled):
    heat_images = 1  # The most that an entrant costs before the finals.

    async def examine(self, search: Search) -> None:
        await diagnose(search, self.options.seeds)

    def stop_reason(self, search: Search) -> StopReason | None:
        state = search.state
        leaders = counted_leaders(search)
        if not search.faults(state.best.id):
            return "passed"
        if len(leaders) > self.options.rounds:
            return "rounds"
        if leaders.count(state.best.id) > self.options.patience:
            return "stalled"
        return None if self.room(search) else "budget"

    def orders(self, search: Search) -> list[Order]:
        faults, room = search.faults(search.state.best.id), self.room(search)
        if opening(search):
            return [Order(faults, 1)]
        groups = self.share_out(search, faults)[:room]
        wanted = min(self.options.candidates, room // len(groups))
        return [Order(group, wanted, self.options.tries) for group in groups]

    def share_out(self, search: Search, faults: list[int]) -> list[list[int]]:
        """Each faulty segment gets candidates of its own."""
        return list(by_segment(search.state, faults).values())

    async def select(self, search: Search, entrants: Sequence[int]) -> int:
        await score(search, entrants, 1)  # Equation 7.
        sampled = await self.sample(search, self.ranked(search, entrants))  # Equations 8 and 9.
        return await self.finals(search, sampled, sampled)

    @property
    def round_images(self) -> int:
        options = self.options
        return MOST_SEGMENTS * options.candidates + options.samples * (options.seeds - 1)

    @property
    def most_images(self) -> float:
        most = self.least_images + self.options.rounds * self.round_images
        return min(most, self.options.max_images or sys.maxsize)

    def room(self, search: Search) -> int:
        """How many candidates a round can take and still bring one of them through the finals."""
        spare = self.images_left(search) - self.options.seeds
        return 1 + spare // self.heat_images if spare >= 0 else 0

    def standing(self, search: Search, candidate: int) -> float:
        """The requirements met, with a head start for the best prompt so far.

        The best of many samples is partly the one that best exploits the judge's mistakes, and more
        seeds do not show that. So a sample must win clearly. The start multiplies the weakest
        question's P(yes), so that it hides no more in a long prompt than in a short one.
        """
        state = search.state
        met = state.score(candidate) * len(state.questions)
        if candidate != state.best.id:
            return met
        return met + (self.options.head_start - 1) * min(state.means(candidate))

    def ranked(self, search: Search, candidates: Iterable[int]) -> list[int]:
        """Those that have a score, best first. One that has more images ranks higher."""
        state = search.state
        judged = filter(state.judged, candidates)
        return sorted(judged, key=lambda c: (-len(state.judged(c)), -state.score(c), c))

    async def sample(self, search: Search, ranking: Sequence[int]) -> list[int]:
        """The paper's sampled set: the best of the best cluster."""
        if not (self.options.clustering and ranking):
            return list(ranking[: self.options.samples])
        members = best_cluster(await cluster_round(search, ranking)).members
        return [candidate for candidate in ranking if candidate in members][: self.options.samples]

    async def finals(self, search: Search, sampled: Sequence[int], hopeful: Sequence[int]) -> int:
        """Draw the hopeful again as far as the budget goes, remember all, and name the best."""
        state, left, finalists = search.state, self.images_left(search), []
        for candidate in hopeful:
            cost = self.options.seeds - len(state.drawn(candidate))
            if cost <= left:
                left -= cost
                finalists.append(candidate)
        await score(search, finalists, self.options.seeds)
        if self.options.memory:
            await remember(search, sampled)  # Equation 10.
        rivals = [state.best.id, *filter(state.judged, finalists)]
        return max(rivals, key=partial(self.standing, search))
