"""What a wording is worth to the user, and what one more image of it is worth to the decision."""

import numpy as np
from numpy.typing import NDArray

from genpilot.search.decision.belief import Part, is_worse
from genpilot.search.playbook.model import Array

AVERSION = 0.5  # The requirements that it costs to come back worse, beyond the loss itself.
# One image resolves little, but it tells whether to draw more. So its share counts by this power,
# and the first of a wording, which can end that wording's run at once, by this factor more.
OPTION, FIRST = 1 / 4, 1.2
LEADING = 1.5  # An image of a leading rewrite counts against all its rivals at once.
OPENING = 1.25  # Against the original, only one of two wordings needs images to be known.
UNCLAIMED = 0.2  # A wording cannot lead until it is drawn: its first image wins this of its lead.


def utilities(part: Part, min_gain: float) -> Array:
    """Samples for each wording. The original's are zero."""
    worse = is_worse(part.gains, part.lost)
    changed = np.arange(len(part.wordings))[:, None] > 0
    return np.asarray(part.gains - AVERSION * worse - min_gain * changed)


def image_values(part: Part, utility: Array, eligible: NDArray[np.bool_]) -> Array:
    """For an image of each wording: what is left to win, by the share of it that it would resolve.

    What is left to win from a rival is the leader's expected regret. An image resolves a lead as
    far as that varies with the chances that the image reads, against the noise of its answers.
    """
    means, drawn = utility.mean(1), part.counts.any((1, 2))
    leader = np.where(eligible & drawn, means, -np.inf).argmax()
    leads = part.gains - part.gains[leader]
    # To have kept the original is the one way to run no risk.
    regrets = np.maximum([-utility[leader], *leads[1:]], 0).mean(1) * eligible
    expected = part.chances.mean(2)
    swings = part.chances - expected[..., None]
    covariances = swings @ leads.T / leads.shape[1]  # By wording, question and rival.
    noise = np.stack([model.noise(expected[:, q]) for q, model in enumerate(part.models)], 1)
    resolved = (covariances**2 / ((swings**2).mean(2) + noise)[..., None]).sum(1)
    values = (regrets * (resolved / (leads.var(1) + 1e-9)) ** OPTION).max(1)
    if leader:
        values[leader] *= LEADING
    else:
        values *= OPENING
    first = FIRST * values + UNCLAIMED * np.maximum(means - means[leader], 0)
    return np.asarray(np.where(drawn, values, first) * eligible)
