"""Learn a playbook: the likeliest traits and effects, given lessons and one to start from."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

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
# A fit that starts from the last one is kept short, since the next goes on from it.
PASSES, PASSES_FROM_A_GUESS, STEPS = 6, 1, 8
SETTLED = 3.0  # The fit ends when a step promises less log-likelihood than this.
REPAIRS = 3  # For each kind.


def fit(start: Playbook, lessons: Sequence[Lesson], guess: Playbook | None = None) -> Playbook:
    """From `guess`. The slopes' outer products (BHHH) give the errors, and scale the steps."""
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

    # From a slope that is far off, the fit wanders into other explanations.
    starts = [values + np.log(factor) * (np.arange(values.shape[1]) == SLOPE) for factor in SHARPER]
    values = max(starts, key=lambda values: log_posterior(values, priors[1]))

    def cost(shift: Array, prior: Array, axes: Array) -> tuple[float, Array]:
        moved = values + (axes @ shift).reshape(values.shape)
        rise = np.concatenate([own.sum(0) for own in map(_slopes, data, moved)])
        return -log_posterior(moved, prior), (prior @ (moved - centre).ravel() - rise) @ axes

    for _ in range(PASSES_FROM_A_GUESS if guess and guess.questions else PASSES):
        slopes, away = list(map(_slopes, data, values)), (values - centre).ravel()
        curvature = block_diag(*(own.T @ own for own in slopes))
        pull = np.concatenate([own.sum(0) for own in slopes]) + curvature @ away
        prior = priors[max(priors, key=lambda v: VARIETIES[v] + _merit(priors[v], curvature, pull))]
        covariance = np.linalg.inv(prior + curvature)
        step = covariance @ pull - away
        if step @ (prior + curvature) @ step / 2 < SETTLED:
            values = values + step.reshape(values.shape)
            break
        axes = np.linalg.cholesky(covariance)
        limits = {"maxiter": STEPS, "gtol": 1, "ftol": 0}
        found = minimize(cost, 0 * away, (prior, axes), "L-BFGS-B", jac=True, options=limits)
        values = values + (axes @ found.x).reshape(values.shape)
    errors = np.sqrt(np.diag(covariance)).reshape(values.shape)
    chapters = {
        kind: _chapter(start.kinds[kind], own, tactics, row, doubts)
        for kind, own, row, doubts in zip(KINDS, by_kind, values, errors, strict=True)
    }
    return Playbook(kinds=chapters)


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
