"""The baseline that keeps the prompt, and the best image of several seeds."""

from collections.abc import Sequence

from genpilot.records import ORIGINAL, Result, StopReason
from genpilot.search.context import Search
from genpilot.search.decision.policy import kept_images
from genpilot.search.decision.scheduled import Scheduled
from genpilot.search.proposal.entry import Order
from genpilot.search.scoring import score


class BestOfN(Scheduled):
    @property
    def least_images(self) -> int:
        return self.options.seeds

    def orders(self, search: Search) -> list[Order]:
        return []

    async def select(self, search: Search, entrants: Sequence[int]) -> int:
        affordable = len(search.state.scores) + self.images_left(search)
        await score(search, [ORIGINAL], min(self.options.seeds, affordable))
        return ORIGINAL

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
