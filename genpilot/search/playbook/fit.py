"""Learn a playbook: the likeliest traits and effects, given lessons and one to start from."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from genpilot.configs.playbook import KINDS, Chapter, Effect, Playbook, Traits
from genpilot.records import Lesson
from genpilot.search.playbook.likelihood import STEP, Likelihood
from genpilot.search.playbook.model import Array
from genpilot.search.playbook.values import (
    SLOPE,
    TRAITS,
    VARIETIES,
    model_of,
    prior_covariance,
    values_of,
)

SHARPER = (1, 3, 1 / 4, 1 / 20, 1 / 200)  # The last suits a judge that says only yes or no.
UNTRIED = ""
MOST_STEPS = 40
# The log-likelihood that a step promises: below the first the fit ends, and above the second a
# longer step is tried.
SETTLED, FAR = 3.0, 20.0
REPAIRS = 3  # For each kind.


def fit(start: Playbook, lessons: Sequence[Lesson], guess: Playbook | None = None) -> Playbook:
    """Newton's method from `guess`, with the slopes' outer products for the curvature (BHHH)."""
    if not lessons:
        return start
    seen = {tally.tactic for lesson in lessons for tally in lesson.tallies if tally.tactic}
    tactics = [UNTRIED, *sorted(seen.union(*(c.effects for c in start.kinds.values())))]
    by_kind = [[lesson for lesson in lessons if lesson.kind == kind] for kind in KINDS]
    data = [Likelihood(own, tactics) if own else None for own in by_kind]
    centre, values = values_of(start, tactics), values_of(guess or start, tactics)
    priors = {
        variety: np.linalg.inv(prior_covariance(start, tactics, variety)) for variety in VARIETIES
    }

    def log_posterior(values: Array, prior: Array) -> float:
        away = (values - centre).ravel()
        fits = (
            own.logs(*model_of(row)).sum() for own, row in zip(data, values, strict=True) if own
        )
        return float(sum(fits) - away @ prior @ away / 2)

    # From a slope that is far off, Newton's method wanders into other explanations.
    starts = [values + np.log(factor) * (np.arange(values.shape[1]) == SLOPE) for factor in SHARPER]
    values = max(starts, key=lambda values: log_posterior(values, priors[1]))
    for _ in range(MOST_STEPS):
        slopes = [_slopes(own, row) for own, row in zip(data, values, strict=True)]
        curvature = block_diag(*(own.T @ own for own in slopes))
        pull = (
            np.concatenate([own.sum(0) for own in slopes]) + curvature @ (values - centre).ravel()
        )
        prior = priors[max(priors, key=lambda v: VARIETIES[v] + _merit(priors[v], curvature, pull))]
        covariance = np.linalg.inv(prior + curvature)
        step = centre.ravel() + covariance @ pull - values.ravel()
        promised = step @ (prior + curvature) @ step / 2
        step = step.reshape(values.shape) / max(1, np.abs(step).max())
        better = _along(partial(log_posterior, prior=prior), values, step, promised > FAR)
        values = values if better is None else better
        if better is None or promised < SETTLED:
            break
    errors = np.sqrt(np.diag(covariance)).reshape(values.shape)
    chapters = {
        kind: _chapter(start.kinds[kind], own, tactics, row, doubts)
        for kind, own, row, doubts in zip(KINDS, by_kind, values, errors, strict=True)
    }
    return Playbook(kinds=chapters)


def _along(height: Callable[[Array], float], start: Array, step: Array, far: bool) -> Array | None:
    """A higher point in the step's direction, if there is one."""
    before = height(start)
    trials = (start + step / 2**halvings for halvings in range(6))
    better = next((trial for trial in trials if height(trial) > before), None)
    # Where lessons are all alike, the outer products overstate the curvature.
    while far and better is not None and height(further := 2 * better - start) > height(better):
        better = further
    return better


def _slopes(data: Likelihood | None, row: Array) -> Array:
    """Each lesson's log-likelihood, differentiated by each value."""
    if not data:
        return np.zeros((0, len(row)))
    here = data.logs(*model_of(row))
    moved = [data.logs(*model_of(row + step)) for step in STEP * np.eye(len(row))[:TRAITS]]
    return np.hstack([(np.array(moved) - here).T / STEP, data.effect_slopes(*model_of(row))])


def _merit(prior: Array, curvature: Array, pull: Array) -> float:
    """The log of the marginal likelihood under a prior's precision, by Laplace's method."""
    volume = np.linalg.slogdet(prior)[1] - np.linalg.slogdet(prior + curvature)[1]
    return float(volume + pull @ np.linalg.solve(prior + curvature, pull)) / 2


def _chapter(
    start: Chapter, lessons: Sequence[Lesson], tactics: Sequence[str], row: Array, errors: Array
) -> Chapter:
    tries = Counter(tally.tactic for lesson in lessons for tally in lesson.tallies)
    effects = {
        name: Effect(mean=mean, error=error, tries=start.effect(name).tries + tries[name])
        for name, mean, error in zip(
            tactics, row[TRAITS:].round(3), errors[TRAITS:].round(3).clip(0.001), strict=True
        )
    }
    traits = {name: float(f"{value:.3g}") for name, value in model_of(row)[0].traits}
    repairs = [*start.repairs, *(lesson.repair for lesson in lessons if lesson.repair)]
    repairs.sort(key=lambda repair: (repair.gain, repair.after), reverse=True)
    distinct = {repair.before: repair for repair in reversed(repairs)}
    return Chapter(
        questions=start.questions + len(lessons),
        reliability=round(model_of(row)[0].reliability, 3),
        traits=Traits(**traits),
        untried=effects.pop(UNTRIED),
        effects=effects,
        repairs=tuple(
            repair for repair in dict.fromkeys(repairs) if distinct[repair.before] == repair
        )[:REPAIRS],
    )
