"""The dial for cost: one price for an image, and a hard budget for each shard."""

import math
from collections.abc import Iterable

from genpilot.configs.settings import SearchSettings

AUDIT_SHARE = 1 / 20
LEEWAY = 1.1  # A shard's mean may pass the dial by this much, since some shards are harder.
# The least price, up to this dial. A higher dial lowers it in proportion.
FLOOR, UP_TO = 0.0244, 18
PACE = 0.03  # How far one prompt's spending moves the log of the price.


class Market:
    """What an image must be worth to the decision. All of a worker's prompts pay it.

    The price rises while they spend more than the dial, and falls back to its least. So images go
    where they buy most, and none where they buy next to nothing.
    """

    def __init__(self, options: SearchSettings) -> None:
        self.target = options.mean_images * (1 - AUDIT_SHARE)
        self.price = self._least = FLOOR * min(1, UP_TO / options.mean_images)
        self.assured = max(self.target / 2, options.diagnosis_images + 1)

    def settle(self, images: int, cut_short: bool) -> None:
        wanted = max(images, 1.5 * self.target * cut_short)
        self.price = max(self._least, self.price * math.exp(PACE * (wanted / self.target - 1)))


class Budget:
    """The images that some prompts share. Each is assured of a part, until it has ended."""

    def __init__(self, market: Market, keys: Iterable[str]) -> None:
        self.market = market
        self._claims = dict.fromkeys(keys, market.assured)
        self._spare = len(self._claims) * (market.target * LEEWAY - market.assured)
        self._cut_short: set[str] = set()

    def claim(self, key: str, images: int) -> bool:
        """Whether the prompt may bring its images up to so many in all."""
        if (more := images - self._claims[key]) > max(self._spare, 0):
            self._cut_short.add(key)
            return False
        if more > 0:
            self.book(key, images)
        return True

    def settle(self, key: str, images: int) -> None:
        """A prompt has just ended."""
        self.book(key, images, ended=True)
        self.market.settle(images, key in self._cut_short)

    def book(self, key: str, images: float, ended: bool = False) -> None:
        """Record what a prompt has spent. One that has ended gives the rest of its part back."""
        images = images if ended else max(images, self._claims[key])
        self._spare -= images - self._claims[key]
        self._claims[key] = images
