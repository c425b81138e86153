"""A rewrite may lose no requirement that the original meets, even in words that it left alone."""

import math

from genpilot.records import ORIGINAL, Purpose, SearchState
from genpilot.search.context import Search

LOST = 0.35  # A met requirement is lost if it falls by more than this, and no longer passes.


def unlucky(state: SearchState) -> float:
    """The misses that the unluckiest question shows by chance: the more questions, the more."""
    return 0.6 + 1.45 * math.log10(max(3, len(state.questions)))


def losses(search: Search, candidate: int, purpose: Purpose = "search") -> dict[int, float]:
    """The questions that the candidate's own images lose, each with its fall in mean P(yes)."""
    state, threshold = search.state, search.options.threshold
    # One miss in one image calls for a second image. After that, luck is allowed for.
    images = len(state.judged(candidate, purpose))
    least = min(max(unlucky(state) / images, LOST), 0.65) if images > 1 else LOST
    means = zip(state.means(ORIGINAL, purpose), state.means(candidate, purpose), strict=False)
    return {
        question: old - new
        for question, (old, new) in enumerate(means)
        if old >= threshold > new and old - new > least
    }
