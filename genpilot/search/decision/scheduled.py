"""Policies that draw on a fixed schedule, and leave it to an acceptance what is returned."""

from abc import abstractmethod

from genpilot.configs.settings import SearchSettings
from genpilot.records import ORIGINAL, StopReason
from genpilot.search.context import Search
from genpilot.search.decision.acceptance import Higher
from genpilot.search.decision.policy import Policy, Ruling
from genpilot.search.decision.reasons import census
from genpilot.search.diagnosis.branches import score_original
from genpilot.search.proposal.entry import Order


class Scheduled(Policy):
    def __init__(self, options: SearchSettings, acceptance: Higher) -> None:
        super().__init__(options, acceptance.reserve)
        self.acceptance = acceptance

    async def examine(self, search: Search) -> None:
        await score_original(search)

    def stop_reason(self, search: Search) -> StopReason | None:
        return "rounds" if search.state.rounds else None

    @abstractmethod
    def orders(self, search: Search) -> list[Order]: ...

    async def plan(self, search: Search) -> list[Order] | StopReason:
        return self.stop_reason(search) or self.orders(search)

    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        if (best := search.state.best.id) == ORIGINAL:
            ruling = Ruling("no_gain", f"No rewrite came out ahead: {census(search.state, reason)}")
        else:
            ruling = await self.acceptance.rule(search, best)
        if ruling.accepted or search.faults(ORIGINAL):
            return ruling
        return Ruling("already_good", "Its images pass every question.", ruling.confirmation)
