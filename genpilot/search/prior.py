"""A playbook, turned into the evidence model; and a prompt's images, turned into its evidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from genpilot.configs.budget import SMALL_PILOT
from genpilot.configs.playbook import KINDS, Effect, Playbook
from genpilot.configs.settings import Settings
from genpilot.evidence.fitting import Estimate
from genpilot.evidence.model import LEVELS, UNCHANGED, Indices, Model, level_of
from genpilot.evidence.posterior import Evidence
from genpilot.ports import WITHHELD
from genpilot.records import EARLIER, ORIGINAL, Edit, Kind, SearchState
from genpilot.search.arms import instructions_of, tactics_of

# An earlier run chose its rewrite over others, so it starts this many logits ahead of them.
EARLIER_LEAD = 1.0
# The share of its standard error that is held against each effect. An arm is chosen for looking
# good, and an error in its effect falls on every prompt alike. This grows with the pilot, up to its
# usual size: a small launch has the images to check each prompt by itself.
CAUTION = 0.25
# A judge with less separation than this is too weak for a prompt's own images to correct the
# pilot's error. It needs (CAPABLE_SEPARATION / separation)² times as many images to see the same
# difference, so the caution is multiplied by that.
CAPABLE_SEPARATION = 2.0
# With no pilot, a rewrite may cure next to no lasting fault, as in GeckoNum, or half, as on
# Qwen-Image.
UNMEASURED_CURE = 0.25
VAGUE = 3.0  # With this much noise from wording, a prior hardly ties a rewrite to its original.


class Prior:
    """Make one for each playbook, and share it: its model takes a few milliseconds to build."""

    def __init__(self, playbook: Playbook, settings: Settings) -> None:
        self.playbook, self._threshold = playbook, settings.search.threshold
        instructions = list(instructions_of(settings))
        won = playbook.instruction
        self.instruction = won if won and won in instructions else instructions[0]
        tactics = tactics_of(settings.search)
        self.arms = [*instructions, *tactics, EARLIER]
        self.aimed = np.array(
            [
                [arm in tactics and kind in (tactics[arm].kinds or KINDS) for kind in KINDS]
                for arm in self.arms
            ]
        )
        self.estimate = self._estimate()

    @classmethod
    def without_pilot(cls, settings: Settings) -> "Prior":
        """From the pinned playbook, if there is one."""
        pinned = settings.search.playbook
        return cls(pinned if isinstance(pinned, Playbook) else Playbook(), settings)

    def _estimate(self) -> Estimate:
        """An arm that the playbook lacks is taken for an average one, with all the usual doubt."""
        found, known = Estimate.unmeasured(self.aimed), self.playbook.effects
        if means := [effect.mean for by_kind in known.values() for effect in by_kind.values()]:
            found.effects[:] = fmean(means)
        found.effects[self.arms.index(EARLIER)] += EARLIER_LEAD
        for row, arm in enumerate(self.arms):
            for kind, effect in known.get(arm, {}).items():
                place = row, KINDS.index(kind)
                found.effects[place], found.errors[place] = effect.mean, effect.error
        return replace(found, parameters=self.playbook.parameters)

    @cached_property
    def model(self) -> Model:
        parameters = self.estimate.parameters
        if not self.playbook.prompts:
            parameters = replace(parameters, cure=UNMEASURED_CURE)
        caution = CAUTION * min(1, self.playbook.prompts / SMALL_PILOT)
        caution *= max(1, CAPABLE_SEPARATION / parameters.separation) ** 2
        credited = self.estimate.effects - caution * self.estimate.errors
        return Estimate(parameters, credited, self.estimate.errors).model()

    @cached_property
    def sceptical_model(self) -> Model:
        """A model whose only effect is zero, so that only the images can favour a rewrite."""
        own = self.estimate.parameters
        vague = replace(own, wording=max(own.wording, VAGUE), cure=own.spoil, unmoved=own.spoil)
        return Model(vague, effects=np.zeros(1), errors=np.zeros(1))

    def effect(self, arm: str, kind: Kind) -> Effect:
        place = self.arms.index(arm), KINDS.index(kind)
        return Effect(mean=self.estimate.effects[place], error=self.estimate.errors[place])

    def effects_of(self, state: SearchState, edits: Sequence[Edit]) -> Indices:
        """For each question, the number of the effect that these edits have on it."""
        kinds = np.array([KINDS.index(question.kind) for question in state.questions])
        segments = list(map(state.segment_of, range(len(kinds))))
        effects = np.full(len(kinds), UNCHANGED)
        for edit in edits:
            # The user's own questions are about the whole prompt, so any edit bears on them.
            touched = [edit.segment is None or own in (edit.segment, None) for own in segments]
            numbers = self.estimate.numbers(self.arms.index(edit.tactic), kinds)
            effects = np.where(touched, numbers, effects)
        return effects

    def evidence_of(self, state: SearchState) -> tuple[Evidence, list[int]]:
        """Of the candidates that the guard passed, which come with it in the order of its texts."""
        rewrites = [candidate for candidate in state.candidates[1:] if not candidate.rejection]
        texts = [ORIGINAL, *(candidate.id for candidate in rewrites)]
        evidence = Evidence.of_original(len(state.questions))
        for candidate in rewrites:
            parent = texts.index(candidate.parent or ORIGINAL)
            evidence = evidence.with_text(self.effects_of(state, candidate.edits), parent)
        for counts, text in zip(evidence.counts, texts, strict=True):
            for image in state.drawn(text):
                if image.missing in WITHHELD:  # The user gets no image, which meets nothing.
                    counts += np.eye(LEVELS)[0]
                elif answers := state.counted(image, self._threshold):
                    counts[list(answers), level_of(list(answers.values()), self._threshold)] += 1
        return evidence, texts
