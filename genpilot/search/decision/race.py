"""The paper's rounds as a race: rivals share seeds, and one that falls behind is drawn no more."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

from genpilot.ports import PromptError
from genpilot.records import StopReason
from genpilot.search.context import Search
from genpilot.search.decision.paper import Paper
from genpilot.search.proposal.entry import admit
from genpilot.search.proposal.merging import combination
from genpilot.search.scoring import score

# One image cannot tell apart candidates that are this close, in requirements met.
NEAR = 0.25


class Race(Paper):
    heat_images = 2

    def stop_reason(self, search: Search) -> StopReason | None:
        state = search.state
        unbeatable = state.rounds and self.standing(search, state.best.id) >= len(state.questions)
        return super().stop_reason(search) or ("stalled" if unbeatable else None)

    def share_out(self, search: Search, faults: list[int]) -> list[list[int]]:
        """A candidate repairs all the faulty segments, so that one image tests an edit of each."""
        return [faults]

    async def select(self, search: Search, entrants: Sequence[int]) -> int:
        await score(search, entrants, 1)
        if self.options.seeds > 2:
            await score(search, self._near_the_top(search, self.ranked(search, entrants)), 2)
        ranking = self.ranked(search, entrants)
        sampled = list(dict.fromkeys([*ranking[:1], *await self.sample(search, ranking)]))
        with suppress(PromptError):
            sampled[:0] = await admit(search, await combination(search, ranking))
        hopeful = [c for c in self._near_the_top(search, sampled) if self._ahead(search, c)]
        return await self.finals(search, sampled, hopeful)

    @property
    def round_images(self) -> int:
        options = self.options
        return 2 * options.candidates + (options.samples + 2) * options.seeds

    def _near_the_top(self, search: Search, candidates: Sequence[int]) -> list[int]:
        """Those that may still win. One that has no score yet may."""
        rivals = filter(search.state.judged, [search.state.best.id, *candidates])
        standings = {rival: self.standing(search, rival) for rival in rivals}
        top = max(standings.values())
        return [c for c in candidates if standings.get(c, top) >= top - NEAR]

    def _ahead(self, search: Search, candidate: int) -> bool:
        """Whether it leads the best prompt on the seeds that they share, if there are any."""
        state = search.state
        best = {s.seed: s.value or 0 for s in state.judged(state.best.id)}
        leads = [(s.value or 0) - best[s.seed] for s in state.judged(candidate) if s.seed in best]
        return not leads or fmean(leads) * len(state.questions) > self.options.min_gain
