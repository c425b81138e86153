"""Rank a prompt's candidates on their images, beside the texts that could be written next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genpilot.configs.settings import SearchSettings
from genpilot.evidence.decision import Preferences, Ranking, rank
from genpilot.ports import WITHHELD
from genpilot.records import Edit, SearchState
from genpilot.search.prior import Prior
from genpilot.search.proposal.tactics import Plan

UNSCORED = 2  # After so many images in a row that could not be scored, a text is drawn no more.

PROOF_IMAGES = 4  # Of the original and of the rewrite, under `search.require_proof`.


class Prospect(NamedTuple):
    """A text that is not written yet, of which only the plan is known.

    A repair of a text that has shown no fault is not `writable` now. It is a rival all the same:
    that is why a text which has passed once may be worth a second look.
    """

    parent: int
    plan: Plan
    writable: bool = True


@dataclass(frozen=True)
class Weighing:
    """`texts` says what each entry of the ranking is: a candidate, or a prospect."""

    texts: list[int | Prospect]
    ranking: Ranking

    @property
    def leader(self) -> int:
        leader = self.texts[self.ranking.leader]
        assert isinstance(leader, int)
        return leader


def preferences_of(options: SearchSettings) -> Preferences:
    least_images = PROOF_IMAGES if options.require_proof else 1
    return Preferences(options.loss_weight, options.min_gain, least_images)


def weigh(
    state: SearchState,
    prior: Prior,
    options: SearchSettings,
    prospects: Sequence[Prospect] = (),
) -> Weighing:
    """It takes milliseconds, so call it on a thread."""
    evidence, candidates = prior.evidence_of(state)
    for parent, plan, _ in prospects:
        edits = [Edit(segment=segment, tactic=tactic, text="") for segment, tactic in plan]
        evidence = evidence.with_text(prior.effects_of(state, edits), candidates.index(parent))

    stuck = [_is_stuck(state, candidate) for candidate in candidates]
    allowed = [
        bool(state.judged(candidate)) or not (out or _was_withheld(state, candidate))
        for candidate, out in zip(candidates, stuck, strict=True)
    ]
    mask = np.array(allowed + [True] * len(prospects))
    ranking = rank(prior.model, evidence, preferences_of(options), mask)
    ranking.value[stuck + [not prospect.writable for prospect in prospects]] = 0
    return Weighing([*candidates, *prospects], ranking)


def _was_withheld(state: SearchState, candidate: int) -> bool:
    return any(image.missing in WITHHELD for image in state.drawn(candidate))


def _is_stuck(state: SearchState, candidate: int) -> bool:
    latest = [image.missing for image in state.drawn(candidate)[-UNSCORED:]]
    return len(latest) == UNSCORED and all(kind not in (None, *WITHHELD) for kind in latest)
