"""How well a model explains the lessons of one kind of question.

It is the likelihood of all answers, the original's and the losers' too. So it does not matter
that originals are searched because they failed, or that winners are drawn more for passing.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from genpilot.records import Lesson, Tally
from genpilot.search.playbook.model import Array, Model

STEP = 1e-4  # For derivatives.


class Likelihood:
    """Each method gives a row for each lesson. `effects` are in the order of `tactics`."""

    def __init__(self, lessons: Sequence[Lesson], tactics: Sequence[str]) -> None:
        # Most tallies are of an image or two, and recur. Each is worked out once.
        known: dict[Tally, int] = {}
        pairs = [
            (row, known.setdefault(tally, len(known)))
            for row, lesson in enumerate(lessons)
            for tally in lesson.tallies
        ]
        self._rows, self._columns = np.array(pairs).T
        self._holds = sparse.csr_array((np.ones(len(pairs)), (self._rows, self._columns)))
        self._counts = np.array([tally.counts for tally in known], float)
        self._tactics = np.array([tactics.index(t.tactic) if t.tactic else -1 for t in known])

    def logs(self, model: Model, effects: Array) -> Array:
        return self._posterior(model, self._messages(model, effects))[1]

    def effect_slopes(self, model: Model, effects: Array) -> Array:
        """The derivatives of `logs`, with a column for each effect."""
        messages = self._messages(model, effects)
        posterior = self._posterior(model, messages)[0]
        change = (self._messages(model, effects + STEP) - messages) / STEP
        slopes = np.zeros((len(posterior), len(effects)))
        each = np.einsum("ij,ij->i", posterior[self._rows], change[self._columns])
        np.add.at(slopes, (self._rows, self._tactics[self._columns]), each)
        return slopes

    def _messages(self, model: Model, effects: Array) -> Array:
        """The log-likelihood of each tally, in each state of the original."""
        likelihood, scale = model.likelihood(self._counts)
        for place, effect in enumerate(effects):
            if (own := self._tactics == place).any():
                likelihood[own] = np.tensordot(likelihood[own], model.kernel(effect), (2, 1))
        return np.log(likelihood).reshape(len(scale), -1) + scale[:, None]

    def _posterior(self, model: Model, messages: Array) -> tuple[Array, Array]:
        logs = self._holds @ messages + np.log(model.prior).ravel()
        greatest = logs.max(1)
        joint = np.exp(logs - greatest[:, None])
        return joint / joint.sum(1, keepdims=True), np.log(joint.sum(1)) + greatest
