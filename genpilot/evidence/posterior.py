"""What the answers say of each text's chance to meet each requirement.

For one question the texts form a tree. The original is its root. A text that rewords the question
hangs from the root, and one that leaves its words alone hangs from its parent. Evidence is passed
up the tree, and samples are drawn down it. Questions are independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from genpilot.evidence.model import (
    BIAS_WEIGHTS,
    CHANCES,
    FIRST_YES,
    LEVELS,
    LOGITS,
    UNCHANGED,
    Array,
    Indices,
    Model,
)

SAMPLES = 384


@dataclass(frozen=True)
class Evidence:
    """Text 0 is the original, and a parent comes before its children.

    counts   [text, question, level]: how often the judge gave each answer
    effects  [text, question]: the number of the effect that the text has there, or `UNCHANGED`
    parents  [text, question]: the text that it was made from, which counts where it is unchanged
    """

    counts: Array
    effects: Indices
    parents: Indices

    @classmethod
    def of_original(cls, questions: int) -> Self:
        zeros = np.zeros((1, questions), int)
        return cls(np.zeros((1, questions, LEVELS)), zeros, zeros)

    def with_text(self, effects: Indices, parent: int) -> Self:
        """With one more text, which has not been drawn."""
        return type(self)(
            np.concatenate([self.counts, np.zeros_like(self.counts[:1])]),
            np.vstack([self.effects, effects]),
            np.vstack([self.parents, np.full_like(effects, parent)]),
        )

    @classmethod
    def joined(cls, prompts: Sequence[Self]) -> Self:
        """Several prompts' questions side by side. Texts that a prompt lacks have no answers."""
        texts = max(len(prompt.counts) for prompt in prompts)

        def padded(array: Array) -> Array:
            return np.pad(array, [(0, texts - len(array))] + [(0, 0)] * (array.ndim - 1))

        fields = zip(*(vars(prompt).values() for prompt in prompts), strict=True)
        return cls(*(np.concatenate(list(map(padded, arrays)), 1) for arrays in fields))

    def about(self, questions: Indices) -> Self:
        return type(self)(*(own[:, questions] for own in vars(self).values()))

    @property
    def sources(self) -> Indices:
        """[text, question]: the text that each hangs from."""
        return np.where(self.effects == UNCHANGED, self.parents, 0)


@dataclass(frozen=True)
class Belief:
    """Joint samples, as [text, question, sample], of the chances of a right image and of a yes."""

    right: Array
    yes: Array


def log_likelihood(model: Model, evidence: Evidence) -> Array:
    """Of each question's answers."""
    below, scale = _upward(model, evidence)
    return np.asarray(np.log((model.prior * below[0]).sum((1, 2, 3)) + 1e-300) + scale)


def belief_of(model: Model, evidence: Evidence) -> Belief:
    below, _ = _upward(model, evidence)
    texts, count, _ = evidence.counts.shape
    questions = np.arange(count)

    logits = np.empty((texts, count, SAMPLES), int)
    root = _draw((model.prior * below[0]).reshape(count, 1, -1), 0, _uniforms(0, count))
    movable, bias, logits[0] = np.unravel_index(root, model.prior.shape)
    for text, sources in enumerate(evidence.sources[1:], 1):
        moves = model.moves[evidence.effects[text]]
        weights = moves[:, :, None] * below[text][..., None, :]  # [question, *state, to]
        starts = np.ravel_multi_index(
            (movable, bias, logits[sources, questions]), model.prior.shape
        )
        logits[text] = _draw(
            weights.reshape(count, -1, len(LOGITS)), starts, _uniforms(text, count)
        )

    # A text's bias is averaged out, as far as its own answers leave it open.
    by_bias = _by_text_bias(model, evidence.counts)[0] * BIAS_WEIGHTS[:, None, None]
    says_yes = model.answers[..., FIRST_YES:].sum(-1)
    yes = (by_bias * says_yes).sum(2) / by_bias.sum(2)
    places = np.arange(texts)[:, None, None], questions[:, None], bias, logits
    return Belief(CHANCES[logits], yes[places])


def _by_text_bias(model: Model, counts: Array) -> tuple[Array, Array]:
    """The likelihood [..., text's bias, question's bias, logit] over its greatest, and its log."""
    logs = counts @ model.log_answers
    greatest = logs.max(-1)
    scaled = np.exp(logs - greatest[..., None]) + 1e-100
    return scaled.reshape(*greatest.shape, *model.answers.shape[:3]), greatest


def _upward(model: Model, evidence: Evidence) -> tuple[Array, Array]:
    """The likelihood of the answers at and below each text, as [text, question, *prior's axes].

    Each question's is scaled, and the logs of those factors come with it.
    """
    texts, count, _ = evidence.counts.shape
    below = np.ones((texts, count, *model.prior.shape))
    scale, sources, informed = np.zeros(count), evidence.sources, evidence.counts.sum(2) > 0
    for text in reversed(range(texts)):
        own = np.flatnonzero(informed[text])
        by_bias, greatest = _by_text_bias(model, evidence.counts[text, own])
        below[text, own] *= np.einsum("t,qtbl->qbl", BIAS_WEIGHTS, by_bias)[:, None]
        scale[own] += greatest
        if text:
            moves = model.moves[evidence.effects[text, own]]
            below[sources[text, own], own] *= below[text, own] @ moves.swapaxes(2, 3)
            informed[sources[text, own], own] = True
    return below, scale


def _draw(weights: Array, rows: Indices | int, uniforms: Array) -> Indices:
    """For each question and sample, a column of `weights[question, rows[question, sample]]`."""
    count, height, width = weights.shape
    mass = (weights + 1e-300).cumsum(2).reshape(-1, width)
    # With its number added to each row's cumulative mass, one search serves all the rows.
    ladder = (mass / mass[:, -1:] + np.arange(len(mass))[:, None]).ravel()
    steps = height * np.arange(count)[:, None] + rows + uniforms
    return np.asarray(np.searchsorted(ladder, steps) % width)


@cache
def _strata() -> Array:
    """Rows of evenly spread numbers, each in its own order, so that few samples do."""
    evenly = np.tile((np.arange(SAMPLES) + 0.5) / SAMPLES, (1021, 1))
    return np.random.default_rng(0).permuted(evenly, axis=1)


def _uniforms(node: int, questions: int) -> Array:
    return _strata().take(node + 41 * np.arange(questions), axis=0, mode="wrap")
