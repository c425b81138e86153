"""The search as published: an image for each candidate, then more for the best cluster's best."""

from collections.abc import Sequence

from genpilot.records import EARLIER, ORIGINAL, REWRITER, StopReason
from genpilot.search.context import Search
from genpilot.search.decision.cluster import best_cluster, cluster_round
from genpilot.search.decision.policy import Policy, Ruling, keep_original, round_limit
from genpilot.search.diagnosis.branches import analyze
from genpilot.search.proposal.entry import entrants
from genpilot.search.proposal.memory import agent_summary, remember
from genpilot.search.proposal.merging import MOST_SEGMENTS, by_segment
from genpilot.search.proposal.rewriters import has_earlier, write_openings
from genpilot.search.proposal.tactics import in_turn, plans_for
from genpilot.search.scoring import score


class Paper(Policy):
    @property
    def least_images(self) -> int:
        return 2 * self.options.seeds

    @property
    def most_images(self) -> int:
        options = self.options
        each = MOST_SEGMENTS * options.candidates + options.samples * (options.seeds - 1)
        return self.least_images + options.rounds * each

    async def examine(self, search: Search) -> None:
        await analyze(search)  # Equations 2 to 5.

    async def play_round(self, search: Search) -> int | StopReason:
        state, openings = search.state, _openings(search)
        if not search.faults(state.best.id):
            return "passed"
        if limit := round_limit(state.leaders[min(len(openings), state.rounds) :], self.options):
            return limit
        # The candidates that the round can take, and still bring one of them through the finals.
        if (room := search.images_left - self.options.seeds + 1) < 1:
            return "budget"

        if state.rounds < len(openings):
            await write_openings(search, [name := openings[state.rounds]])
            admitted = [c for c in [state.openings[name]] if not state.drawn(c)]
        else:
            admitted = await self._refine(search, room)  # Equation 6.
        await score(search, admitted, 1)  # Equation 7.
        sampled = await self._sample(search, admitted)  # Equations 8 and 9.
        return await self._finals(search, sampled)

    async def _refine(self, search: Search, room: int) -> list[int]:
        """Each faulty segment gets candidates of its own."""
        best, refiner = search.state.best, search.parts.refiner
        groups = list(by_segment(search.state, best, search.faults(best.id)).values())[:room]
        wanted = min(self.options.candidates, room // len(groups))
        orders = [
            refiner.order(search, best, faults, plans_for(search, best, faults, in_turn), wanted)
            for faults in groups
        ]
        return sorted({c for admitted in await entrants(search, orders) for c in admitted or ()})

    async def _sample(self, search: Search, admitted: Sequence[int]) -> list[int]:
        """The paper's sampled set: the best of the best cluster."""
        state = search.state
        ranking = sorted(filter(state.judged, admitted), key=lambda c: (-state.score(c), c))
        if self.options.clustering and ranking:
            members = best_cluster(await cluster_round(search, ranking)).members
            ranking = [candidate for candidate in ranking if candidate in members]
        return ranking[: self.options.samples]

    async def _finals(self, search: Search, sampled: Sequence[int]) -> int:
        """Draw them again as far as the budget goes, remember all, and name the best."""
        state, more = search.state, self.options.seeds - 1
        finalists = sampled[: search.images_left // more] if more else sampled
        await score(search, finalists, self.options.seeds)
        if self.options.memory:
            await remember(search, sampled, agent_summary)  # Equation 10.
        return max([state.best.id, *finalists], key=state.score)

    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        if (best := search.state.best.id) == ORIGINAL:
            return keep_original(search, reason)
        return Ruling(best, "improved", "It scored higher in the search. No new seeds tested it.")


def _openings(search: Search) -> list[str]:
    """These each have a round before the refiner's first, which counts towards no limit."""
    present = {EARLIER: has_earlier(search), REWRITER: bool(search.settings.rewriter)}
    return [name for name, there in present.items() if there]
