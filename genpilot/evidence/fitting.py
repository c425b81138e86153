"""Fit the parameters and the effects to a pilot's answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from genpilot.evidence.model import Array, Indices, Mask, Model
from genpilot.evidence.parameters import SHARES, SIGNED, Parameters
from genpilot.evidence.posterior import Evidence, log_likelihood

# The prior's standard deviation of each fitted parameter, or of its log if it must be positive.
DOUBTS = {
    "mean": 1.5,
    "spread": 0.3,
    "wording": 0.4,
    "unmoved": 1.0,
    "cure": 1.0,
    "spoil": 1.0,
    "separation": 0.5,
    "offset": 0.4,
    "slope": 1.0,
    "question_bias": 0.5,
    "text_bias": 0.4,
}
# Before a pilot, rewriting is expected to add this to a logit. It helps most generators in public
# data, by 0.1 to 1.1 in GeckoNum, and hurts some.
USUAL_EFFECT = 0.4
# An effect is the sum of three normal parts, with these standard deviations: one for all rewriting,
# one for its arm, and one for its arm and kind of question. So a rare pair borrows from the rest.
# The last is large where a tactic is aimed at the kind, since it may be the very thing or no use.
ALL_ARMS, ONE_ARM, ONE_PAIR, AIMED_PAIR = 0.7, 0.25, 0.2, 1.1

# A pilot measures the noise from wording poorly, and too little of it makes rewrites look safe.
# In GeckoNum even trivial rewordings differ by this much.
LEAST_WORDING = 0.85

SMALLEST, LARGEST = 1e-4, 20  # Of a parameter's size.
ITERATIONS, TOLERANCE, NUDGE = 25, 0.05, 1e-3


@dataclass(frozen=True)
class Estimate:
    """`effects` and their standard `errors` are [arm, kind of question], in logits.

    An arm is a way of rewriting: an instruction or a tactic.
    """

    parameters: Parameters
    effects: Array
    errors: Array

    @classmethod
    def unmeasured(cls, aimed: Mask) -> Self:
        errors = np.sqrt(ALL_ARMS**2 + _covariance(aimed).diagonal()).reshape(aimed.shape)
        return cls(Parameters(), np.full(aimed.shape, USUAL_EFFECT), errors)

    def numbers(self, arm: int, kinds: Indices) -> Indices:
        """An arm's effects on questions of these kinds, as `Evidence` numbers them."""
        return np.asarray(1 + arm * self.effects.shape[1] + kinds)

    def model(self) -> Model:
        return Model(self.parameters, self.effects.ravel(), self.errors.ravel())


def fit(evidence: Evidence, start: Estimate, aimed: Mask) -> Estimate:
    """The likeliest estimate under a normal prior around `start`.

    `aimed` is [arm, kind], and says where the arm is a tactic for that kind of question.

    The likelihood covers every image, so it is no matter which were drawn because others failed.

    The catalog and the judge are fitted first, with all effects moving as one. In one fit, a weak
    judge would pass for a good judge of coin flips, since then a hundred effects can fit its noise.
    """
    apart = _covariance(aimed)
    pooled = _maximize(
        evidence, _with_best_slope(evidence, start), DOUBTS, ALL_ARMS**2 + apart / 1e4
    )
    start = replace(start, parameters=pooled.parameters)
    found = _maximize(evidence, start, {"wording": DOUBTS["wording"]}, ALL_ARMS**2 + apart)
    wording = max(found.parameters.wording, LEAST_WORDING)
    return replace(found, parameters=replace(found.parameters, wording=wording))


def _covariance(aimed: Mask) -> Array:
    """Of the effects under their prior, less the part that they all share."""
    arms, kinds = aimed.shape
    same_arm = np.kron(np.eye(arms), np.ones((kinds, kinds)))
    by_pair = np.where(aimed, AIMED_PAIR, ONE_PAIR).ravel()
    return np.asarray(ONE_ARM**2 * same_arm + np.diag(by_pair**2))


def _maximize(
    evidence: Evidence, start: Estimate, doubts: Mapping[str, float], covariance: Array
) -> Estimate:
    """Gauss-Newton over the parameters in `doubts`, and effects of this prior covariance."""
    vector = _Vector(start, list(doubts))
    centre = point = vector.of(start)

    def log_posterior(point: Array, precision: Array) -> float:
        answers = log_likelihood(vector.estimate(point).model(), evidence).sum()
        return float(answers - (point - centre) @ precision @ (point - centre) / 2)

    for _ in range(ITERATIONS):
        # Where wording moves a generator more, its effects are larger too.
        scale = max(1, vector.estimate(point).parameters.wording)
        variances = np.diag(np.square(list(doubts.values())))
        precision = np.linalg.inv(block_diag(variances, scale * covariance))

        slopes = _slopes(evidence, vector, point)
        curvature = slopes.T @ slopes + precision
        step = np.linalg.solve(curvature, slopes.sum(0) - precision @ (point - centre))
        step /= max(1, np.abs(step).max())
        before = log_posterior(point, precision)
        while (rise := log_posterior(point + step, precision) - before) < -1e-9:
            step /= 2
        point = point + step
        if rise < TOLERANCE:
            break
    errors = np.sqrt(np.linalg.inv(curvature).diagonal())[len(doubts) :]
    return replace(vector.estimate(point), errors=errors.reshape(start.effects.shape))


def _with_best_slope(evidence: Evidence, start: Estimate) -> Estimate:
    """Judges range from seldom sure to always sure, so the slope's prior centres on the data.

    Or else the fit would take a judge that is always sure for one that is always right.
    """
    slopes = np.geomspace(SMALLEST, 3, 12).tolist()
    trials = [replace(start, parameters=replace(start.parameters, slope=own)) for own in slopes]
    return max(trials, key=lambda trial: log_likelihood(trial.model(), evidence).sum())


@dataclass(frozen=True)
class _Vector:
    """An estimate as one vector: the `free` parameters, as logs unless signed, then the effects."""

    start: Estimate
    free: Sequence[str]

    def of(self, estimate: Estimate) -> Array:
        values = {name: getattr(estimate.parameters, name) for name in self.free}
        scaled = [value if name in SIGNED else np.log(value) for name, value in values.items()]
        return np.concatenate([scaled, estimate.effects.ravel()])

    def estimate(self, point: Array) -> Estimate:
        """With no errors: in a fit, each effect is taken at its word."""
        values = {}
        for name, value in zip(self.free, point.tolist(), strict=False):
            if name in SIGNED:
                values[name] = float(np.clip(value, -LARGEST, LARGEST))
            else:
                high = 0.95 if name in SHARES else LARGEST
                values[name] = float(np.clip(np.exp(value), SMALLEST / 2, high))
        effects = point[len(self.free) :].reshape(self.start.effects.shape)
        return Estimate(replace(self.start.parameters, **values), effects, np.zeros_like(effects))


def _slopes(evidence: Evidence, vector: _Vector, point: Array) -> Array:
    """[question, entry of the vector]: the slope of each question's log-likelihood."""

    def nudged(entries: Indices | int, evidence: Evidence) -> Array:
        moved = point.copy()
        moved[entries] += NUDGE
        return log_likelihood(vector.estimate(moved).model(), evidence)

    here = log_likelihood(vector.estimate(point).model(), evidence)
    slopes, free = np.zeros((len(here), len(point))), len(vector.free)
    for entry in range(free):
        slopes[:, entry] = nudged(entry, evidence) - here

    # A question has one kind, so all of an arm's effects can be nudged at once.
    arms, kinds = vector.start.effects.shape
    for arm in range(arms):
        numbers = vector.start.numbers(arm, np.arange(kinds))
        own = np.where(np.isin(evidence.effects, numbers), evidence.effects, 0).max(0)
        if len(questions := np.flatnonzero(own)):
            found = nudged(free + numbers - 1, evidence.about(questions))
            slopes[questions, free + own[questions] - 1] = found - here[questions]
    return slopes / NUDGE
