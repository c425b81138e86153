"""Test the winner against the original on seeds that the search never saw.

The test is a group-sequential, one-sided t-test. It looks after each number of pairs in `looks`,
and each look gets an equal share of `alpha`, so that for roughly normal differences a rewrite that
is no better passes with a chance of at most `alpha` in all.

Its statistic is how many of the contested requirements an image meets: those that either text
failed in the search. The others would add only noise, so a repair counts alike at any length.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, variance

from scipy.special import stdtr

from genpilot.configs.settings import SearchSettings
from genpilot.ports import WITHHELD, Untested
from genpilot.records import ORIGINAL, Confirmation, Score
from genpilot.search.context import Search
from genpilot.search.decision.losses import losses
from genpilot.search.scoring import score

# Scores collapse when an object goes missing, and a few pairs may not show that yet. So the spread
# is never taken to be smaller than this, and a small gain needs many pairs however steady it looks.
LEAST_VARIANCE = 0.15**2
# A judge's bias also gives small, steady gains. One below this counts only if it fixes a question.
CLEAR_GAIN = 0.2
# With a smaller share of its pairs scored, a test that does not pass has shown nothing.
ENOUGH = 0.75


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
    p_value = float(stdtr(freedom, -gain / error))
    return Confirmation(
        test="paired" if paired else "unpaired",
        samples=samples,
        gain=gain,
        standard_error=error,
        p_value=p_value,
        passed=p_value <= options.alpha / len(options.looks) and gain >= options.min_gain,
    )


async def confirm(search: Search, winner: int) -> Confirmation:
    """Raises `Untested` if missing scores leave the question open."""
    state, options = search.state, search.options
    failed = {*search.failing(ORIGINAL), *search.failing(winner)}
    contested = failed or range(len(state.questions))

    def met(scores: Sequence[Score]) -> list[float | None]:
        return [sum(s.answers[q] for q in contested) if s.answers else None for s in scores]

    for pairs in options.looks:
        await score(search, [ORIGINAL, winner], pairs, "confirmation")
        before, after = (
            [s for s in state.scores if (s.candidate, s.purpose) == (candidate, "confirmation")]
            for candidate in (ORIGINAL, winner)
        )
        outcome = compare(met(before), met(after), search.generator.seeded, options)
        if not outcome:
            continue
        withheld = [sum(s.missing in WITHHELD for s in side) for side in (before, after)]
        old, new = (search.failing(candidate, "confirmation") for candidate in (ORIGINAL, winner))
        slight = outcome.gain < CLEAR_GAIN and set(old) <= set(new)
        # A rewrite that trips the safety checker more often is no better for its user.
        if slight or withheld[1] > withheld[0] or losses(search, winner, "confirmation"):
            outcome = outcome.model_copy(update={"passed": False})
        if outcome.passed or outcome.gain <= 0:
            return outcome
    if outcome and (outcome.samples >= pairs * ENOUGH or withheld[1] > withheld[0]):
        return outcome
    missing = sorted({score.missing for score in [*before, *after] if score.missing})
    raise Untested(f"Too few images could be scored to test a rewrite ({', '.join(missing)}).")
