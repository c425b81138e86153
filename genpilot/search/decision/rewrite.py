"""The baseline of one rewrite, written without an image and taken whatever it scores."""

from genpilot.ports import PromptError
from genpilot.records import ORIGINAL, StopReason
from genpilot.search.context import Search
from genpilot.search.decision.policy import Policy, Ruling, keep_original
from genpilot.search.proposal.entry import Attempt, Draft, Order, entrants
from genpilot.search.proposal.rewriters import as_instructed, free_rewrite, whole
from genpilot.search.scoring import score


class Rewrite(Policy):
    @property
    def least_images(self) -> int:
        return 2 * self.options.diagnosis_images

    async def play_round(self, search: Search) -> int | StopReason:
        state = search.state
        if state.rounds:
            return "rounds"

        async def write(_: Attempt) -> list[Draft]:
            ask = as_instructed if self.options.instruction else free_rewrite
            return whole(await ask(search.agents, search.settings, state.prompt), "rewrite")

        (admitted,) = await entrants(search, [Order(write)])
        await score(search, admitted or [], self.options.diagnosis_images)
        return next(filter(state.judged, admitted or ()), ORIGINAL)

    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        if reason == "fault":
            raise PromptError("No rewrite of it could be written and scored.")
        if search.state.best.id == ORIGINAL:
            return keep_original(search, reason)
        return Ruling(search.state.best.id, "rewritten", "It was taken whatever it scored.")
