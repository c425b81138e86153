"""A rewrite may lose no requirement that the original meets, even in words that it left alone."""

from genpilot.records import ORIGINAL, Purpose
from genpilot.search.context import Search

LOST = 0.35  # A met requirement is lost if it falls by more than this, and no longer passes.


def losses(search: Search, candidate: int, purpose: Purpose = "search") -> dict[int, float]:
    """The questions that the candidate's own images lose, each with its fall in mean P(yes)."""
    state, threshold = search.state, search.options.threshold
    # One miss in one image calls for a second image. In two images, it is put down to luck.
    images = len(state.judged(candidate, purpose))
    least = max(LOST, 0.65 * (images == 2))
    means = zip(state.means(ORIGINAL, purpose), state.means(candidate, purpose), strict=False)
    return {
        question: old - new
        for question, (old, new) in enumerate(means)
        if old >= threshold > new and old - new > least
    }
