"""Learn a playbook: the likeliest traits and effects, given lessons and a playbook to start from.

A row of values holds one kind's traits and then its effects. The prior ties the rows together, so
a kind or a tactic that is seldom seen borrows from the others.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from genpilot.configs.playbook import KINDS, Chapter, Effect, Playbook, Traits
from genpilot.records import EARLIER, INHERITED, Lesson
from genpilot.search.playbook.likelihood import STEP, Likelihood
from genpilot.search.playbook.model import Array, Model
from genpilot.search.playbook.start import SCEPTICAL

# How far each trait may be from its start. All but the mean and the offset are fitted as logs.
DOUBTS = {
    "mean": 1.5,
    "spread": 0.3,
    "wording": 0.5,
    "surprise": 1.0,
    "separation": 0.3,
    "offset": 0.7,
    "slope": 2.0,
    "question_bias": 0.25,
    "text_bias": 0.4,
}
TRAITS, SLOPE = len(DOUBTS), list(DOUBTS).index("slope")
SHARPER = (1, 3, 1 / 4, 1 / 20, 1 / 200)  # The last suits a judge that says only yes or no.
LOGGED = np.array([name not in ("mean", "offset") for name in DOUBTS])
OWN_TRAITS = 0.15  # The share of a trait's variance that is the kind's own.
# The parts of an effect's doubt: common to all, the kind's, the tactic's, and the pair's.
COMMON, OF_KIND, OF_TACTIC, OF_PAIR = 0.6, 0.15, 0.25, 0.45
OF_ODD = 1.0  # What is no tactic may be unlike any.
# How much tactics differ is learned too, as one of these factors, each with its log-prior.
VARIETIES = {0.25: -1.0, 0.5: -0.5, 1.0: 0.0, 1.5: -1.0, 3.0: -4.0}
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
    centre, values = _values(start, tactics), _values(guess or start, tactics)
    priors = {variety: np.linalg.inv(_covariance(start, tactics, variety)) for variety in VARIETIES}

    def log_posterior(values: Array, prior: Array) -> float:
        away = (values - centre).ravel()
        fits = (own.logs(*_model(row)).sum() for own, row in zip(data, values, strict=True) if own)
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
        before = log_posterior(values, prior)
        trials = (values + step / 2**halvings for halvings in range(6))
        better = next((v for v in trials if log_posterior(v, prior) > before), None)
        # Where lessons are all alike, the outer products overstate the curvature.
        while better is not None and promised > FAR:
            further = 2 * better - values
            if log_posterior(further, prior) <= log_posterior(better, prior):
                break
            better = further
        values = values if better is None else better
        if better is None or promised < SETTLED:
            break
    errors = np.sqrt(np.diag(covariance)).reshape(values.shape)
    chapters = {
        kind: _chapter(start.kinds[kind], own, tactics, row, doubts)
        for kind, own, row, doubts in zip(KINDS, by_kind, values, errors, strict=True)
    }
    return Playbook(kinds=chapters)


def _values(playbook: Playbook, tactics: Sequence[str]) -> Array:
    chapters = [playbook.kinds[kind] for kind in KINDS]
    traits = np.array([[getattr(c.traits, name) for name in DOUBTS] for c in chapters], float)
    traits[:, LOGGED] = np.log(traits[:, LOGGED])
    return np.hstack([traits, [[c.effect(tactic).mean for tactic in tactics] for c in chapters]])


def _model(row: Array) -> tuple[Model, Array]:
    traits = np.where(LOGGED, np.exp(row[:TRAITS]), row[:TRAITS]).clip(-50, 50)
    return Model(Traits(**dict(zip(DOUBTS, traits.tolist(), strict=True)))), row[TRAITS:]


def _slopes(data: Likelihood | None, row: Array) -> Array:
    """Each lesson's log-likelihood, differentiated by each value."""
    if not data:
        return np.zeros((0, len(row)))
    here = data.logs(*_model(row))
    moved = [data.logs(*_model(row + step)) for step in STEP * np.eye(len(row))[:TRAITS]]
    return np.hstack([(np.array(moved) - here).T / STEP, data.effect_slopes(*_model(row))])


def _covariance(start: Playbook, tactics: Sequence[str], variety: float) -> Array:
    """Of the prior. It is narrower as far as `start` was itself learned."""
    traits = np.diag(np.square(list(DOUBTS.values()))) * max(0.1, 150 / (150 + start.questions))
    alike, apart = np.ones((len(tactics),) * 2), np.eye(len(tactics)) * variety**2
    odd = np.diag([tactic in (EARLIER, INHERITED) for tactic in tactics]) * OF_ODD**2
    shared = block_diag(traits * (1 - OWN_TRAITS), alike * COMMON**2 + apart * OF_TACTIC**2 + odd)
    own = block_diag(traits * OWN_TRAITS, alike * OF_KIND**2 + apart * OF_PAIR**2)
    scales = np.ravel(
        [
            [1] * TRAITS + [start.kinds[kind].effect(t).error / SCEPTICAL.error for t in tactics]
            for kind in KINDS
        ]
    )
    kinds = np.eye(len(KINDS))
    unscaled = np.kron(np.ones_like(kinds), shared) + np.kron(kinds, own)
    return np.asarray(unscaled * np.outer(scales, scales))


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
    traits = {name: float(f"{value:.3g}") for name, value in _model(row)[0].traits}
    repairs = [*start.repairs, *(lesson.repair for lesson in lessons if lesson.repair)]
    repairs.sort(key=lambda repair: (repair.gain, repair.after), reverse=True)
    distinct = {repair.before: repair for repair in reversed(repairs)}
    return Chapter(
        questions=start.questions + len(lessons),
        reliability=round(_model(row)[0].reliability, 3),
        traits=Traits(**traits),
        untried=effects.pop(UNTRIED),
        effects=effects,
        repairs=tuple(
            repair for repair in dict.fromkeys(repairs) if distinct[repair.before] == repair
        )[:REPAIRS],
    )
