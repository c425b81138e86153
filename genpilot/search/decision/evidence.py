"""The default policy: draw what is likeliest to change the decision, while that pays."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from functools import partial

from genpilot.configs.settings import SearchSettings, Tactic
from genpilot.records import ORIGINAL, Edit, StopReason
from genpilot.search.budget import AUDIT_SHARE, LEEWAY
from genpilot.search.context import Search
from genpilot.search.decision.cluster import cluster_round
from genpilot.search.decision.draws import PROOF, draw_each, unproven, worthwhile
from genpilot.search.decision.field import Choice, Field
from genpilot.search.decision.policy import Policy, Ruling
from genpilot.search.decision.verdict import LUCKY, weigh
from genpilot.search.diagnosis.branches import diagnose, score_original
from genpilot.search.proposal.entry import Order
from genpilot.search.proposal.memory import remember
from genpilot.search.proposal.merging import by_segment
from genpilot.search.proposal.rewriters import counted_leaders, opening
from genpilot.search.proposal.tactics import by_playbook
from genpilot.search.scoring import score
from genpilot.search.seeds import chance

PROBING = 0.15  # The share of prompts that draw their least known tactic, worth it or not.


class Evidence(Policy):
    def __init__(
        self, options: SearchSettings, tactics: Mapping[str, Tactic], reserve: int
    ) -> None:
        super().__init__(options, reserve)
        self._tactics = tactics
        # Under a low dial, most images must still be left for the rewrites.
        affordable = max(options.diagnosis_images, int(options.mean_images / 4))
        self._first_images = min(options.seeds, affordable)

    @property
    def least_images(self) -> int:
        return self.options.seeds + 1 + PROOF + self.reserve

    @property
    def most_images(self) -> float:
        return self.options.mean_images * LEEWAY * (1 - AUDIT_SHARE)

    async def examine(self, search: Search) -> None:
        await score_original(search)
        clean = not self._faults(search, ORIGINAL)
        wanted = max(self._first_images, (LUCKY + 1) * clean)
        images = min(wanted, len(search.state.scores) + self.images_left(search))
        await score(search, [ORIGINAL], images)
        await diagnose(search, images)

    async def plan(self, search: Search) -> list[Order] | StopReason:
        state, options = search.state, self.options
        if not (faults := self._faults(search, state.best.id)):
            return "passed"
        if len(leaders := counted_leaders(search)) > options.rounds:
            return "rounds"
        if leaders.count(state.best.id) > options.patience:
            return "stalled"
        if not self._affords(search, 1 + PROOF):
            return "budget"
        if opening(search):
            return [Order(faults, 1)]
        worths = await asyncio.to_thread(self._prospects, search, state.best.id, faults)
        price = search.budget.market.price
        if sum(worths.values()) < price and not self._probes(search):
            return "settled"
        # A segment is reworded along with the others, so it need pay only a part of the price.
        least = min(price, max(worths.values())) / 4
        worthy = [f for f in faults if worths.get(state.segment_of(f), 0) >= least]
        return [Order(worthy, options.candidates, options.tries)]

    def _faults(self, search: Search, candidate: int) -> list[int]:
        """The questions that any image of the candidate missed, worst first."""
        state, threshold = search.state, self.options.threshold
        images = [state.counted(image, threshold) for image in state.judged(candidate)]
        missed = {q for answers in images for q, p_yes in answers.items() if p_yes < threshold}
        return sorted(missed, key=state.means(candidate).__getitem__)

    def _prospects(
        self, search: Search, parent: int, faults: Sequence[int]
    ) -> dict[int | None, float]:
        """What a first image of a new wording would be worth, for each faulty segment."""
        prospects, repaired = {}, search.repaired(parent)
        for group, own in by_segment(search.state, faults).items():
            tactic = next(by_playbook(search, self._tactics, group, own))
            for segment in {search.state.segment_of(fault) for fault in own}:
                prospects[segment] = Edit(
                    segment=segment, tactic=tactic, text="", faults=tuple(faults), repaired=repaired
                )
        field = Field(search, prospects.values())
        return {segment: field.value[segment][edit] for segment, edit in prospects.items()}

    def _probes(self, search: Search) -> bool:
        state = search.state
        learning = self.options.playbook is True and len(counted_leaders(search)) == 1
        return learning and chance(search.settings.seed, state.key, "probe") < PROBING

    def _opens_well(self, search: Search) -> bool:
        """An opening text is drawn in any case, until its proposer is known to do harm."""
        name, kinds = opening(search), {question.kind for question in search.state.questions}
        chapters = (search.playbook.kinds[kind] for kind in kinds)
        return name is not None and any(own.effect(name).interval[1] > 0 for own in chapters)

    def _affords(self, search: Search, images: int) -> bool:
        state = search.state
        capped = self.images_left(search) < images
        return not capped and search.budget.claim(state.key, state.cost.images + images)

    async def select(self, search: Search, entrants: Sequence[int]) -> int:
        if entrants and (self._probes(search) or self._opens_well(search)):
            await draw_each(search, [max(entrants, key=lambda c: self._doubt(search, c))])
        refused: set[Choice] = set()
        affords = partial(self._affords, search)
        while True:
            field = await asyncio.to_thread(Field, search)
            if await self._builds_on(search, field):
                break
            choices = worthwhile(search, field, refused, affords)
            if not (choices := choices or unproven(search, field, refused, affords)):
                break
            refused.update(await draw_each(search, choices))
        await self._remember(search, field)
        return field.leader()

    async def _builds_on(self, search: Search, field: Field) -> bool:
        """Whether to end the round, since rewording a half-repaired leader is worth more."""
        state, leader = search.state, field.leader()
        if leader == state.best.id or len(counted_leaders(search)) >= self.options.rounds:
            return False
        begun = {state.segment_of(question) for question in search.repaired(leader)}
        if not (faults := [f for f in search.faults(leader) if state.segment_of(f) in begun]):
            return False
        worths = await asyncio.to_thread(self._prospects, search, leader, faults)
        return sum(worths.values()) > max(field.offers()[0][0], search.budget.market.price)

    def _doubt(self, search: Search, candidate: int) -> float:
        state = search.state
        kinds = {state.questions[fault].kind for fault in self._faults(search, state.best.id)}
        tactic = state.candidates[candidate].edits[0].tactic
        return max(search.playbook.kinds[kind].effect(tactic).error for kind in kinds)

    async def _remember(self, search: Search, field: Field) -> None:
        """The best of each cluster, so that the refiner recalls unlike tries (equation 10)."""
        state = search.state
        drawn = [c.id for c in state.candidates if c.round == len(state.leaders)]
        drawn = sorted(filter(state.judged, drawn), key=lambda c: -field.merits.get(c, -math.inf))
        sampled = drawn[: self.options.samples]
        if self.options.clustering and drawn:
            clusters = await cluster_round(search, drawn)
            sampled = [min(cluster.members, key=drawn.index) for cluster in clusters]
        if self.options.memory:
            await remember(search, sampled)

    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        return await asyncio.to_thread(weigh, search, reason)
