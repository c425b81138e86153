"""The evidence model for one kind of question, on a grid. Beliefs and learning both use it.

An image is right with a chance that has a logit. A rewording's logit is the original's, plus its
tactic's effect, plus noise. The judge senses whether the image is right, through noise and through
biases that more images do not average out, and reports that as a level of P(yes).
"""

from bisect import bisect_right
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from genpilot.configs.playbook import Traits

Array = NDArray[np.floating[Any]]

LOGITS = np.linspace(-5.4, 7.2, 22)
CHANCES = expit(LOGITS)
EDGES = np.array([-4, -2, -1, -0.4, 0, 0.4, 1, 2, 3, 5])  # Between the levels, as logits of P(yes).
LEVELS = len(EDGES) + 1
# The judge sees the opposite this often, however sure it is, so no one answer settles anything.
LAPSE = 0.005
# The spread of a rewording that surprises: it drops a requirement, or hits on the very word.
SURPRISE = 4.0
LEAST_NOISE = 0.25  # The grid cannot show less.

# Standard normal points and their weights, for the question's bias and for the text's.
_QUESTION_BIASES, _QUESTION_WEIGHTS = np.arange(-2, 3), np.array([1, 4, 6, 4, 1]) / 16
_TEXT_BIASES, _TEXT_WEIGHTS = np.sqrt(3) * np.arange(-1, 2), np.array([1, 4, 1]) / 6
_BOUNDS = np.array([-np.inf, *(LOGITS[1:] + LOGITS[:-1]) / 2, np.inf])
_P_YES = expit(EDGES).tolist()


def level(p_yes: float) -> int:
    return bisect_right(_P_YES, p_yes)


def _normal(means: Array | float, spread: float) -> Array:
    """The mass of each grid point. The two ends take the tails."""
    return np.asarray(np.diff(ndtr((_BOUNDS - np.asarray(means)[..., None]) / spread)))


class Model:
    """A state is a question's bias and a logit. Arrays end in those two axes."""

    def __init__(self, traits: Traits, lapse: float = LAPSE) -> None:
        self.traits, self._lapse = traits, lapse

    @cached_property
    def prior(self) -> Array:
        """Over the original's states."""
        return np.outer(_QUESTION_WEIGHTS, _normal(self.traits.mean, self.traits.spread)) + 1e-12

    def kernel(self, effect: float, doubt: float = 0) -> Array:
        """From the original's logit to a rewording's, if the effect is known within `doubt`."""
        noise = float(np.linalg.norm([self.traits.wording, doubt, LEAST_NOISE]))
        usual, rare = _normal(LOGITS + effect, noise), _normal(LOGITS + effect, SURPRISE)
        return (usual + self.traits.surprise * rare) / (1 + self.traits.surprise)

    def likelihood(self, counts: Array) -> tuple[Array, Array]:
        """Of each row of counts in each state, over the row's greatest; and the log of that."""
        logs = counts @ self._log_levels
        greatest = logs.max(1)
        by_bias = np.exp(logs - greatest[:, None]).reshape(-1, len(_TEXT_BIASES), self.prior.size)
        return (_TEXT_WEIGHTS @ by_bias).reshape(-1, *self.prior.shape) + 1e-30, greatest

    def noise(self, chances: Array) -> Array:
        """The variance of one answer, taken as a reading of such a chance."""
        wrong, right = self._unbiased_levels
        mixed = wrong + chances[..., None] * (right - wrong)
        return np.asarray(1 / ((right - wrong) ** 2 / mixed).sum(-1))

    @cached_property
    def reliability(self) -> float:
        """How much more often the judge says yes to a right image than to a wrong one."""
        traits = self.traits
        blur = np.linalg.norm([1, traits.question_bias, traits.text_bias])
        wrong, right = ndtr((np.array([0, traits.separation]) - traits.offset) / blur)
        return float((1 - 2 * self._lapse) * (right - wrong))

    def _levels(self, biases: Array) -> tuple[Array, Array]:
        """The chance of each level, for a wrong image and for a right one."""
        traits = self.traits
        cuts = np.array([-np.inf, *traits.offset + traits.slope * EDGES, np.inf])
        low, high = (
            np.diff(ndtr(cuts - biases[..., None] - signal)) + 1e-9
            for signal in (0, traits.separation)
        )
        return low + self._lapse * (high - low), high + self._lapse * (low - high)

    @cached_property
    def _unbiased_levels(self) -> tuple[Array, Array]:
        return self._levels(np.zeros(()))

    @cached_property
    def _log_levels(self) -> Array:
        """A row for each level, and a column for each bias of the text and each state."""
        biases = np.add.outer(
            self.traits.text_bias * _TEXT_BIASES, self.traits.question_bias * _QUESTION_BIASES
        )
        wrong, right = (side[..., None, :] for side in self._levels(biases))
        return np.asarray(np.log(wrong + CHANCES[:, None] * (right - wrong))).reshape(-1, LEVELS).T
