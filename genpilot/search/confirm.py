"""Test the winner against the original on seeds that the search never saw.

The test is a group-sequential, one-sided t-test. It looks at the scores after each number of
pairs in `looks`, and each look gets an equal share of `alpha`, so that for roughly
normal differences a rewrite that is no better passes with a chance of at most `alpha` in all.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, variance

from scipy import stats

from genpilot.configs.settings import SearchSettings
from genpilot.records import ORIGINAL, Confirmation
from genpilot.search.context import Search
from genpilot.search.score import score

# Scores collapse when an object goes missing, and a few pairs may not show that yet. So the spread
# is never taken to be smaller than this, and a small gain needs many pairs however steady it looks.
LEAST_VARIANCE = 0.15**2
# A judge's bias also gives small, steady gains. One below this counts only if it fixes a question.
CLEAR_GAIN = 0.2


def compare(
    before: Sequence[float | None],
    after: Sequence[float | None],
    paired: bool,
    options: SearchSettings,
) -> Confirmation | None:
    """One look: the paired t-test, or Welch's. None if fewer than three samples have scores."""
    if paired:
        pairs = zip(before, after, strict=True)
        groups = [[new - old for old, new in pairs if old is not None and new is not None]]
    else:
        groups = [
            [sign * value for value in scores if value is not None]
            for sign, scores in ((-1, before), (1, after))
        ]
    if (samples := min(map(len, groups))) < 3:
        return None
    gain = sum(map(fmean, groups))
    shares = [(max(variance(group), LEAST_VARIANCE) / len(group), len(group)) for group in groups]
    error = sqrt(sum(share for share, _ in shares))
    freedom = error**4 / sum(share**2 / (size - 1) for share, size in shares)
    p_value = float(stats.t.sf(gain / error, freedom))
    return Confirmation(
        test="paired" if paired else "unpaired",
        samples=samples,
        gain=gain,
        standard_error=error,
        p_value=p_value,
        passed=p_value <= options.alpha / len(options.looks) and gain >= options.min_gain,
    )


async def confirm(search: Search, winner: int) -> Confirmation | None:
    state, options = search.state, search.options
    outcome = None
    for pairs in options.looks:
        await score(search, [ORIGINAL, winner], pairs, "confirmation")
        before, after = (
            [s for s in state.scores if (s.candidate, s.purpose) == (candidate, "confirmation")]
            for candidate in (ORIGINAL, winner)
        )
        outcome = compare(
            [s.value for s in before], [s.value for s in after], search.generator.seeded, options
        )
        withheld = [sum(s.missing == "filtered" for s in side) for side in (before, after)]
        old, new = (state.failing(c, options.threshold, "confirmation") for c in (ORIGINAL, winner))
        slight = outcome and outcome.gain < CLEAR_GAIN and set(old) <= set(new)
        # A rewrite that trips the safety checker more often is no better for its user.
        if outcome and (slight or withheld[1] > withheld[0]):
            outcome = outcome.model_copy(update={"passed": False})
        if outcome and (outcome.passed or outcome.gain <= 0):
            break
    return outcome
