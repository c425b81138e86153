"""What one prompt's images say: samples of each wording's chance to get each question right.

Texts that word a segment alike share their evidence about it. So one image tests a wording of
every segment, and a text can be weighed before it is drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genpilot.configs.playbook import Effect, Traits
from genpilot.records import Edit
from genpilot.search.context import Search
from genpilot.search.decision.losses import LOST
from genpilot.search.playbook.model import CHANCES, LAPSE, LOGITS, Array, Model
from genpilot.search.playbook.tallies import Counts, Text, Wording, count, exposure, texts_of

MET = 0.7  # A requirement is met if images get it right with this chance.
HARM = 0.1  # A text is worse if it meets this much of a requirement less, or loses one.
FEW = 3  # Questions.
SAMPLES = 384
# Of an effect's standard error, that is held against it: a tactic is chosen for looking good.
CAUTION = 0.25
# With no noise from wording, an effect counts once the square of its z-score is over the first.
# That bar falls to nothing as the noise rises to the second.
LUCK, RESPONSIVE = 4, 0.75

# Until a catalog has shown how much wording matters and how far a sure judge can be trusted,
# surprises and lapses are this much likelier. So many questions halve that.
MORE_SURPRISE, MORE_LAPSE, HALVED_BY = 0.25, 0.05, 20


@lru_cache(64)
def _model(traits: Traits, learned_from: int) -> Model:
    unknown = HALVED_BY / (HALVED_BY + learned_from)
    wary = traits.model_copy(update={"surprise": traits.surprise + unknown * MORE_SURPRISE})
    return Model(wary, LAPSE + unknown * MORE_LAPSE)


class Outlook(NamedTuple):
    """A text against the original. `gain` is in requirements met by an image."""

    gain: float
    p_better: float
    risk: float


@dataclass(frozen=True)
class Part:
    """One segment. `counts` is by wording, question and level; `chances` has samples last."""

    questions: list[int]
    wordings: list[Wording]
    counts: Array
    chances: Array
    models: list[Model]

    @cached_property
    def gains(self) -> Array:
        return np.asarray((self.chances - self.chances[0]).sum(1))

    @cached_property
    def lost(self) -> NDArray[np.bool_]:
        old = self.chances[0]
        return np.asarray((old >= MET) & (self.chances < old - LOST))


def is_worse(gains: Array, lost: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each sample. `lost` has an axis of questions before that of the samples.

    In a long prompt, noise adds up, and some question is always in doubt. So the margin grows as
    the noise does, and the questions that count as lost are the few that are likeliest to be.
    """
    margin = HARM * np.sqrt(max(1, lost.shape[-2] / FEW))
    watched = np.argsort(lost.sum(-1, keepdims=True), -2)[..., -FEW:, :]
    return np.asarray((gains < -margin) | np.take_along_axis(lost, watched, -2).any(-2))


class Belief:
    """`prospects` are wordings that are not written yet, of which only the tactic is known."""

    def __init__(self, search: Search, prospects: Sequence[Edit] = ()) -> None:
        self._search, self.texts = search, texts_of(search.state)
        self.parts = {
            segment: self._part(counts, [edit for edit in prospects if edit.segment == segment])
            for segment, counts in count(search.state, self.texts, search.options.threshold).items()
        }

    def outlook(self, text: Text) -> Outlook:
        rows = [(part, part.wordings.index(text.get(s))) for s, part in self.parts.items()]
        gains = np.sum([part.gains[row] for part, row in rows], 0)
        worse = is_worse(gains, np.concatenate([part.lost[row] for part, row in rows]))
        # The grid makes ties of small differences, half of which are gains.
        better = np.heaviside(gains, 0.5 * any(text.values()))
        return Outlook(float(gains.mean()), float(better.mean()), float(worse.mean()))

    def chances(self, text: Text) -> dict[int, float]:
        """Each question's expected chance of a right image."""
        return {
            question: float(samples.mean())
            for segment, part in self.parts.items()
            for question, samples in zip(
                part.questions, part.chances[part.wordings.index(text.get(segment))], strict=True
            )
        }

    def _part(self, seen: Counts, prospects: Sequence[Edit]) -> Part:
        questions, wordings = seen.questions, [*seen.wordings, *prospects]
        counts = np.concatenate([seen.levels, np.zeros((len(prospects), *seen.levels.shape[1:]))])
        state, playbook = self._search.state, self._search.playbook
        chapters = [playbook.kinds[state.questions[question].kind] for question in questions]
        models = [_model(chapter.traits, playbook.questions) for chapter in chapters]

        def kernel(column: int, edit: Edit) -> Array:
            question = questions[column]
            effect = chapters[column].effect(edit.tactic_for(question))
            return _kernel(models[column], effect, exposure(edit, question, len(questions)))

        chances = [
            _sample(
                models[column],
                [kernel(column, wording) for wording in wordings if wording],
                counts[:, column],
                _uniforms(question, len(wordings)),
            )
            for column, question in enumerate(questions)
        ]
        return Part(questions, wordings, counts, np.stack(chances, 1), models)


def _sample(model: Model, edits: Sequence[Array], counts: Array, uniforms: Array) -> Array:
    """One question's chances: the original's from all the evidence, and each wording's given it."""
    likelihoods = model.likelihood(counts)[0]
    kernels = np.reshape(edits, (-1, len(LOGITS), len(LOGITS)))
    logs = np.log(likelihoods[1:] @ kernels.swapaxes(1, 2)).sum(0)
    logs += np.log(model.prior * likelihoods[0])
    mass = np.exp(logs - logs.max()).cumsum()
    states = np.searchsorted(mass, uniforms[0] * mass[-1])
    # A row for each wording and state. With its number added to each, one search serves them all.
    mass = (likelihoods[1:, :, None] * kernels[:, None]).reshape(-1, len(LOGITS)) @ _CUMULATIVE
    ladder = (mass / mass[:, -1:] + np.arange(len(mass))[:, None]).ravel()
    rows = states + model.prior.size * np.arange(len(edits))[:, None]
    reworded = np.searchsorted(ladder, rows + uniforms[1:])
    return np.asarray(CHANCES[np.vstack([states, reworded]) % len(LOGITS)])


_CUMULATIVE = np.triu(np.ones((len(LOGITS), len(LOGITS))))


@lru_cache(1024)
def _kernel(model: Model, effect: Effect, exposed: float) -> Array:
    reworded = model.kernel(_credited(effect, model.traits), effect.error)
    return exposed * reworded + (1 - exposed) * np.eye(len(LOGITS))


def _credited(effect: Effect, traits: Traits) -> float:
    """The less that wording moves a generator at all, the clearer a benefit must be to count."""
    cautious = effect.mean - CAUTION * effect.error
    if cautious <= 0:
        return cautious
    luck = LUCK * max(0, 1 - traits.wording / RESPONSIVE) * effect.error**2 / effect.mean
    return max(0, cautious - luck)


@cache
def _strata() -> Array:
    """Rows of evenly spread numbers, each in its own order, so that few samples do."""
    evenly = np.tile((np.arange(SAMPLES) + 0.5) / SAMPLES, (509, 1))
    return np.random.default_rng(0).permuted(evenly, axis=1)


def _uniforms(question: int, wordings: int) -> Array:
    return _strata().take(question * 37 + np.arange(wordings), axis=0, mode="wrap")
