"""The baseline of one rewrite, written without an image."""

from collections.abc import Sequence

from genpilot.records import ORIGINAL
from genpilot.search.context import Search
from genpilot.search.decision.scheduled import Scheduled
from genpilot.search.proposal.entry import Order
from genpilot.search.scoring import score


class Rewrite(Scheduled):
    def orders(self, search: Search) -> list[Order]:
        return [Order(faults=(), wanted=1)]

    async def select(self, search: Search, entrants: Sequence[int]) -> int:
        state = search.state
        await score(search, entrants, self.options.diagnosis_images)
        for rewrite in filter(state.judged, entrants):
            if self.acceptance.considers(state.score(rewrite) - state.score(ORIGINAL)):
                return rewrite
        return ORIGINAL
