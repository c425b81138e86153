"""The evidence model on a grid of logits: a prior, how a rewrite moves it, what a judge says."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr

from genpilot.evidence.parameters import Parameters

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

STEP = 0.6
LOGITS = STEP * np.arange(-12, 13)
CHANCES = expit(LOGITS)

# An answer is one of eight levels. These are their edges, in logits of P(yes) over the threshold.
EDGES = np.array([-3.5, -1.5, -0.5, 0, 0.5, 1.5, 3.5])
LEVELS = len(EDGES) + 1
FIRST_YES = LEVELS // 2

# Points that stand in for a standard normal bias, and their weights. With only three, a fit takes
# a strong bias for real differences between texts.
BIASES, BIAS_WEIGHTS = np.arange(-2, 3), np.array([1, 4, 6, 4, 1]) / 16

CURED = (
    3  # The logit, give or take 1, of a requirement that is cured. A spoilt one's is its negative.
)
UNCHANGED = 0  # The number of the effect on a question whose words a rewrite left alone.


def level_of(p_yes: Sequence[float], threshold: float) -> Indices:
    return np.searchsorted(expit(EDGES + logit(threshold)), p_yes, side="right")


def _normal(means: Array | float, spreads: Array | float) -> Array:
    """The mass at each grid point, on a new last axis. The two ends take the tails."""
    bounds = np.array([-np.inf, *(LOGITS[1:] - STEP / 2), np.inf])
    distances = bounds - np.asarray(means)[..., None]
    return np.asarray(np.diff(ndtr(distances / np.asarray(spreads)[..., None])))


class Model:
    """The tables that follow from the parameters and from a list of effects.

    An effect is what one way of rewriting adds to a logit, and `errors` are their standard errors.
    They are numbered from 1, after `UNCHANGED`.
    """

    def __init__(self, parameters: Parameters, effects: Array, errors: Array) -> None:
        self.parameters = parameters
        # [effect]: whether it is above zero by more than its error. `UNCHANGED` counts as true,
        # so that a text is judged only by the questions that it rewords.
        self.helps = np.concatenate([[True], effects > errors])
        # [whether wording can move the question, its bias, the original's logit]: the prior.
        logits = np.outer(BIAS_WEIGHTS, _normal(parameters.mean, parameters.spread) + 1e-9)
        self.prior = np.multiply.outer([parameters.unmoved, 1 - parameters.unmoved], logits)
        # [effect, whether wording can move the question, from, to]: to a rewrite's logit.
        self.moves = _moves(parameters, effects, errors)
        # [text's bias, question's bias, logit, level]: the chance of each answer.
        self.answers = _answers(parameters)
        # [level, and the first three axes as one], to be multiplied by counts.
        self.log_answers = np.log(self.answers).reshape(-1, LEVELS).T


def _moves(parameters: Parameters, effects: Array, errors: Array) -> Array:
    # With less noise than half a step, the grid would round a small effect to nothing.
    noise = np.sqrt(parameters.wording**2 + errors**2 + (STEP / 2) ** 2)
    usual = _normal(LOGITS + effects[:, None], noise[:, None])
    cured = (1 - parameters.cure) * usual + parameters.cure * np.where(
        LOGITS[:, None] < CURED, _normal(CURED, 1), usual
    )
    reworded = (1 - parameters.spoil) * cured + parameters.spoil * _normal(-CURED, 1)
    # An edit can spoil what it left alone, though far less often than what it rewords.
    rarely = parameters.lapse
    unchanged = (1 - rarely) * np.eye(len(LOGITS)) + rarely / len(LOGITS)
    moves = np.concatenate([unchanged[None], reworded])
    return np.stack([np.broadcast_to(unchanged, moves.shape), moves], 1)


def _answers(parameters: Parameters) -> Array:
    cuts = np.array([-np.inf, *(parameters.offset + parameters.slope * EDGES), np.inf])
    biases = np.add.outer(parameters.text_bias * BIASES, parameters.question_bias * BIASES)
    wrong, right = (
        np.diff(ndtr(cuts - biases[..., None] - side * parameters.separation / 2)) + 1e-9
        for side in (-1, 1)
    )
    seen_right = parameters.lapse + (1 - 2 * parameters.lapse) * CHANCES
    return np.asarray(wrong[:, :, None] + seen_right[:, None] * (right - wrong)[:, :, None])
