"""Which text to return, and which to draw next."""

from dataclasses import dataclass

import numpy as np

from genpilot.evidence.model import FIRST_YES, Array, Mask, Model
from genpilot.evidence.posterior import SAMPLES, Belief, Evidence, belief_of

FEW = 3  # Questions.
# A text that is not drawn yet counts so many times as a rival, since others can follow if it fails.
MORE_TRIES = 1.5
# An original that passes every question on so many images has little to gain and most to lose.
FLAWLESS = 3
# Before a rewrite replaces an original that has yet to fail, or was seen only once, another image
# of that is worth at least this much. So it is drawn wherever the budget has room.
CHECK = 0.025
OWED = 0.2  # And one that `least_images` asks for comes before nearly any other.


@dataclass(frozen=True)
class Preferences:
    """A loss on any requirement counts `loss_weight` times. A change of text costs `min_gain`.

    A leading rewrite and the original are each drawn `least_images` times, if the budget allows.
    """

    loss_weight: float
    min_gain: float
    least_images: int = 1


@dataclass(frozen=True)
class Ranking:
    """Each array has an entry for each text. Gains are over the original, in requirements met.

    `leader` is the text to return if nothing more is drawn. `value` is what one more image of a
    text is worth to that choice.
    """

    gain: Array
    p_better: Array
    utility: Array
    value: Array
    leader: int


def rank(model: Model, evidence: Evidence, preferences: Preferences, allowed: Mask) -> Ranking:
    """Only texts that are `allowed` count."""
    belief = belief_of(model, evidence)
    changes = belief.right - belief.right[0]
    gains = changes.sum(1)  # [text, sample]
    # Doubt alone shows as a small loss on each question. Over many, that must add up as noise does.
    losses = np.minimum(changes, 0).sum(1) * min(1, np.sqrt(FEW / changes.shape[1]))
    utilities = gains + (preferences.loss_weight - 1) * losses
    utilities[1:] -= preferences.min_gain
    utility = utilities.mean(1)

    answers, yes = evidence.counts.sum(2), evidence.counts[..., FIRST_YES:].sum(2)
    images = answers.max(1)
    # A text may lead despite a failed check if it is the original, or if all its effects are known
    # to help. Returning such rewrites gains on GeckoNum, and under a judge that fails right images.
    trusted = model.helps[evidence.effects].all(1)
    checked = (images > 0) & (trusted | ~_fails_its_check(answers, yes))
    leader = int(np.where(checked & allowed, utility, -np.inf).argmax())

    leads = (utilities - utilities[leader]) * allowed[:, None]
    value = _value_of_information(belief, leads, images > 0)
    # The first image of a text also wins whatever it is ahead by, since then it can lead.
    value = np.where(images > 0, value, np.maximum(value, leads.mean(1)))

    flawless = (yes[0] == answers[0]).all()
    if flawless and images[0] >= FLAWLESS:
        leader, value = 0, np.zeros_like(value)
    elif leader:
        if flawless or images[0] == 1:
            value[0] = max(value[0], CHECK)
        owed = [text for text in (0, leader) if images[text] < preferences.least_images]
        value[owed] = np.maximum(value[owed], OWED)

    p_better = np.heaviside(gains, 0.5).mean(1)  # The grid makes ties of small differences.
    p_better[0] = 0
    return Ranking(gains.mean(1), p_better, utility, np.where(allowed, value, 0), leader)


def _fails_its_check(answers: Array, yes: Array) -> Mask:
    """For each text: it has never passed some question, and does no better than the original.

    Both arguments are [text, question].
    """
    shares = yes / np.maximum(answers, 1)
    no_better = shares.sum(1) <= shares[0].sum() + 1e-9
    return np.asarray(((answers > 0) & (yes == 0)).any(1) & no_better)


def _value_of_information(belief: Belief, leads: Array, drawn: Mask) -> Array:
    """For an image of each text: the greatest, over rivals, of regret times sqrt(correlation).

    `leads` is [rival, sample]: by how much a rival beats the leader. The regret is the mean of its
    positive part, which perfect knowledge would win. The correlation is that of the lead with the
    image's answers. One image seldom turns a choice by itself, but it tells whether to draw more:
    hence the root, which did best in the simulated worlds.
    """
    regret = np.maximum(leads, 0).mean(1) * np.where(drawn, 1, MORE_TRIES)
    yes = belief.yes.mean(2)  # [text, question]
    covariance = (belief.yes - yes[..., None]) @ leads.T / SAMPLES  # [text, question, rival]
    explained = (covariance**2 / (yes * (1 - yes) + 1e-9)[..., None]).sum(1)
    correlation = np.sqrt(explained / (leads.var(1) + 1e-9))
    return np.asarray((regret * np.sqrt(correlation)).max(1))
