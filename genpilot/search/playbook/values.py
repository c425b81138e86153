"""A playbook as the values that a fit moves, and the prior over them.

A row of values holds one kind's traits and then its effects. The prior ties the rows together, so
a kind or a tactic that is seldom seen borrows from the others.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from genpilot.configs.playbook import KINDS, Playbook, Traits
from genpilot.records import NO_TACTICS
from genpilot.search.playbook.model import Array, Model
from genpilot.search.playbook.start import SCEPTICAL

# How far each trait may be from its start. All but the mean and the offset are fitted as logs.
DOUBTS = {
    "mean": 1.5,
    "spread": 0.3,
    "wording": 0.7,
    "surprise": 1.0,
    "separation": 0.3,
    "offset": 0.7,
    "slope": 2.0,
    "question_bias": 0.25,
    "text_bias": 0.4,
}
TRAITS, SLOPE = len(DOUBTS), list(DOUBTS).index("slope")
LOGGED = np.array([name not in ("mean", "offset") for name in DOUBTS])
# As a share of the separation. The judge never sees the text, yet where a text's images are all
# alike, a fit without a bound puts the generator's own swings down to the judge.
MOST_TEXT_BIAS = 0.25
OWN_TRAITS = 0.15  # The share of a trait's variance that is the kind's own.
# The parts of an effect's doubt: common to all, the kind's, the tactic's, and the pair's.
COMMON, OF_KIND, OF_TACTIC, OF_PAIR = 0.6, 0.15, 0.25, 0.45
OF_ODD = 1.0  # What is no tactic may be unlike any.
# How much tactics differ is learned too, as one of these factors, each with its log-prior.
VARIETIES = {0.25: -1.0, 0.5: -0.5, 1.0: 0.0, 1.5: -1.0, 3.0: -4.0}


def values_of(playbook: Playbook, tactics: Sequence[str]) -> Array:
    chapters = [playbook.kinds[kind] for kind in KINDS]
    traits = np.array([[getattr(c.traits, name) for name in DOUBTS] for c in chapters], float)
    traits[:, LOGGED] = np.log(traits[:, LOGGED])
    return np.hstack([traits, [[c.effect(tactic).mean for tactic in tactics] for c in chapters]])


def model_of(row: Array) -> tuple[Model, Array]:
    traits = np.where(LOGGED, np.exp(row[:TRAITS].clip(-12, 4)), row[:TRAITS]).clip(-50, 50)
    named = dict(zip(DOUBTS, traits.tolist(), strict=True))
    named["text_bias"] = min(named["text_bias"], MOST_TEXT_BIAS * named["separation"])
    return Model(Traits(**named)), row[TRAITS:]


def prior_covariance(start: Playbook, tactics: Sequence[str], variety: float) -> Array:
    """It is narrower as far as `start` was itself learned."""
    traits = np.diag(np.square(list(DOUBTS.values()))) * max(0.1, 150 / (150 + start.questions))
    alike, apart = np.ones((len(tactics),) * 2), np.eye(len(tactics)) * variety**2
    odd = np.diag([tactic in NO_TACTICS for tactic in tactics]) * OF_ODD**2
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
