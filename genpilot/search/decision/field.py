"""The texts that one prompt could draw or return, weighed on its belief as it stands."""

import math
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np

from genpilot.ports import WITHHELD
from genpilot.records import ORIGINAL, Edit
from genpilot.search.context import Search
from genpilot.search.decision.belief import Belief
from genpilot.search.decision.losses import losses, unlucky
from genpilot.search.decision.worth import AVERSION, image_values, utilities
from genpilot.search.playbook.tallies import Text, Wording
from genpilot.search.proposal.entry import Draft
from genpilot.search.proposal.merging import with_edits

Choice = int | Draft

NEAR_TIE = 0.01  # In requirements.
# A new combination must be guarded and stored, so it has to beat the texts that there are.
NOVELTY = 0.85
# A rewrite that is merely harmless is not worth a change: it must be this likely to be better.
LIKELY = 0.8


class Field:
    """A choice is a candidate, or a draft that combines wordings of several."""

    def __init__(self, search: Search, prospects: Iterable[Edit] = ()) -> None:
        self._search, prospects = search, list(prospects)
        self.belief = belief = Belief(search, prospects)
        self.open = [candidate for candidate in belief.texts if not self.bar(candidate)]
        # By segment and wording: its mean utility, and what an image of it is worth.
        self._utility: dict[int | None, dict[Wording, float]] = {}
        self.value: dict[int | None, dict[Wording, float]] = {}
        for segment, part in belief.parts.items():
            allowed = {*(belief.texts[candidate][segment] for candidate in self.open), *prospects}
            eligible = np.array([wording in allowed for wording in part.wordings])
            utility = utilities(part, search.options.min_gain)
            values = image_values(part, utility, eligible)
            rows = {w: row for row, w in enumerate(part.wordings) if eligible[row]}
            self._utility[segment] = {w: utility[row].mean() for w, row in rows.items()}
            self.value[segment] = {w: values[row] for w, row in rows.items()}

    def bar(self, candidate: int) -> str | None:
        """Why a rewrite is out, whatever its gain."""
        state = self._search.state
        if candidate == ORIGINAL:
            return None
        if self._share(candidate, *WITHHELD) > self._share(ORIGINAL, *WITHHELD):
            return "it trips the safety checker, or comes out blank, more often"
        if self._share(candidate, None) < 0.5 and state.drawn(candidate):
            return "its images could not be scored"
        for question, fall in self.losses(candidate).items():
            if fall * len(state.judged(candidate)) >= 2 * unlucky(state):
                return f"it loses “{state.questions[question].text}”"
        return None

    def losses(self, candidate: int) -> dict[int, float]:
        return losses(self._search, candidate)

    def _share(self, candidate: int, *missing: str | None) -> float:
        own = [score.missing for score in self._search.state.drawn(candidate)]
        return sum(map(own.count, missing)) / max(len(own), 1)

    def merit(self, text: Text) -> float:
        outlook, changed = self.belief.outlook(text), any(text.values())
        return outlook.gain - AVERSION * outlook.risk - self._search.options.min_gain * changed

    @cached_property
    def merits(self) -> dict[int, float]:
        return {candidate: self.merit(self.belief.texts[candidate]) for candidate in self.open}

    def proven(self, candidate: int) -> bool:
        """Whether it may be returned: drawn itself, with no sign of a loss, and at a low risk."""
        if candidate == ORIGINAL:
            return True
        if not self._search.state.pictured(candidate) or self.losses(candidate):
            return False
        outlook = self.belief.outlook(self.belief.texts[candidate])
        return outlook.risk <= self._search.options.max_risk and outlook.p_better >= LIKELY

    def best(self, candidates: Iterable[int]) -> int:
        """A near tie goes to the smaller edit."""
        state, merits = self._search.state, {c: self.merits[c] for c in candidates}
        near = [c for c, merit in merits.items() if merit >= max(merits.values()) - NEAR_TIE]

        def likeness(candidate: int) -> float:
            texts = state.prompt.split(), state.candidates[candidate].text.split()
            return SequenceMatcher(None, *texts).quick_ratio()

        return (
            near[0]
            if len(near) == 1
            else max(near, key=lambda candidate: (likeness(candidate), merits[candidate]))
        )

    def leader(self) -> int:
        return self.best(filter(self.proven, self.open))

    def hope(self) -> Choice:
        """What would lead if it were proven. A text that has images is finished with first."""
        best = self.best(self.open)
        if self._search.state.judged(best) and not self.proven(best):
            return best
        text = self._composed(self._utility)
        draft = self._draft(text)
        return draft if draft and self.merit(text) > self.merits[best] + NEAR_TIE else best

    def offers(self) -> list[tuple[float, Choice]]:
        """What an image of each choice is worth, the greatest first."""

        def worth(text: Text) -> float:
            values = [self.value[segment][wording] for segment, wording in text.items()]
            # A rewrite of the whole is taken or left as one, so its parts' luck partly cancels.
            whole = any(s is not None and w and w.segment is None for s, w in text.items())
            return math.hypot(*values) if whole else sum(values)

        offers: list[tuple[float, Choice]] = [
            (worth(self.belief.texts[candidate]), candidate) for candidate in self.open
        ]
        if draft := self._draft(text := self._composed(self.value)):
            offers.append((NOVELTY * worth(text), draft))
        return sorted(offers, key=lambda offer: -offer[0])

    def _composed(self, by: dict[int | None, dict[Wording, float]]) -> Text:
        """The best wording of each segment, of those that can be spliced."""
        return {
            segment: max((w for w in own if not w or w.segment is not None), key=own.__getitem__)
            for segment, own in by.items()
            if segment is not None
        }

    def _draft(self, text: Text) -> Draft | None:
        """None if it is no new text."""
        state = self._search.state
        if not (edits := tuple(filter(None, text.values()))):
            return None
        spliced = with_edits(state, state.candidates[ORIGINAL], edits)
        known = any(candidate.text.strip() == spliced.strip() for candidate in state.candidates)
        return None if known else Draft(spliced, "combination", edits, ORIGINAL)
