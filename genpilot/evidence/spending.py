"""How many images a search takes at each stopping threshold, by searching imaginary prompts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from genpilot.evidence.decision import Preferences, rank
from genpilot.evidence.model import BIAS_WEIGHTS, FIRST_YES, Array, Indices, Model
from genpilot.evidence.posterior import Evidence

PASSING = 0.7  # An imaginary text passes a question with this share of yes.


@dataclass(frozen=True)
class Outline:
    """What is known of a prompt before it is drawn, as the numbers of effects on its questions.

    `rewrite` is [question], for the instruction. `repairs` is [fault, question], for the tactic
    that would be chosen if that question were the worst fault.
    """

    rewrite: Indices
    repairs: Indices


@dataclass(frozen=True)
class Limits:
    """A search starts with the original's `first_images`, and may draw `images` in all."""

    images: int
    repairs: int
    first_images: int = 1


def images_by_threshold(
    model: Model,
    preferences: Preferences,
    outlines: Sequence[Outline],
    thresholds: Array,
    limits: Limits,
) -> Indices:
    """[prompt, threshold]: the images that each search draws before none is worth the threshold.

    A threshold decides only where a search stops, so one search serves them all.
    """
    images = np.full((len(outlines), len(thresholds)), limits.first_images)
    for number, outline in enumerate(outlines):
        values = _search(model, preferences, outline, limits, np.random.default_rng(number))
        going = np.ones(len(thresholds), bool)
        for value in islice(values, max(0, limits.images - limits.first_images)):
            going &= value >= thresholds
            if not going.any():
                break
            images[number] += going
    return images


def _search(
    model: Model,
    preferences: Preferences,
    outline: Outline,
    limits: Limits,
    random: np.random.Generator,
) -> Iterator[float]:
    """The value of each image after the original's first ones, just before it is drawn."""

    def choose(weights: Array) -> Indices:
        """A column for each row."""
        return np.asarray((np.log(weights + 1e-300) + random.gumbel(size=weights.shape)).argmax(1))

    questions = np.arange(count := len(outline.rewrite))
    states = choose(np.tile(model.prior.ravel(), (count, 1)))
    movable, bias, root = np.unravel_index(states, model.prior.shape)

    def answers_for(logits: Indices) -> Array:
        return model.answers[choose(np.tile(BIAS_WEIGHTS, (count, 1))), bias, logits]

    evidence, truths, text, leader = Evidence.of_original(count), [answers_for(root)], 0, 0
    for _ in range(limits.first_images - 1):
        evidence.counts[0, questions, choose(truths[0])] += 1
    while True:
        evidence.counts[text, questions, choose(truths[text])] += 1
        yes = evidence.counts[leader, :, FIRST_YES:].sum(1) / evidence.counts[leader].sum(1)
        weighed = evidence if len(truths) > 1 else evidence.with_text(outline.rewrite, 0)
        if repairs_left := len(truths) - 2 < limits.repairs:
            weighed = weighed.with_text(outline.repairs[yes.argmin()], 0)
        ranking = rank(model, weighed, preferences, np.ones(len(weighed.counts), bool))
        if repairs_left and yes.min() >= PASSING:  # No repair is written until a fault is seen.
            ranking.value[-1] = 0
        text, leader = int(ranking.value.argmax()), ranking.leader
        yield float(ranking.value[text])
        if text >= len(truths):
            evidence, text = evidence.with_text(weighed.effects[text], 0), len(truths)
            truths.append(answers_for(choose(model.moves[evidence.effects[text], movable, root])))
