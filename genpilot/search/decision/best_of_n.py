"""The baseline that keeps the prompt, and the best image of several seeds."""

from genpilot.records import ORIGINAL, Result, StopReason
from genpilot.search.context import Search
from genpilot.search.decision.policy import Policy, Ruling, keep_original, kept_images
from genpilot.search.scoring import score


class BestOfN(Policy):
    @property
    def least_images(self) -> int:
        return self.options.seeds

    async def play_round(self, search: Search) -> int | StopReason:
        if search.state.rounds:
            return "rounds"
        affordable = len(search.state.scores) + search.images_left
        await score(search, [ORIGINAL], min(self.options.seeds, affordable))
        return ORIGINAL

    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        return keep_original(search, reason)

    async def decide(self, search: Search, reason: StopReason) -> Result:
        images = search.state.judged(ORIGINAL)
        best = max(images, key=lambda image: image.value or 0)
        chosen = {
            "reason": f"The prompt is kept, with the best of its {len(images)} images.",
            "score_before": images[0].value,
            "score_after": best.value,
            "images": kept_images(search, images[0], best),
        }
        return (await super().decide(search, reason)).model_copy(update=chosen)
