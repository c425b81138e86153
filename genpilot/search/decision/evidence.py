"""The default policy: draw whichever text tells most, while an image is worth the threshold."""

import asyncio
from collections.abc import Collection
from itertools import repeat

from genpilot.ports import PromptError
from genpilot.records import EARLIER, ORIGINAL, Candidate, SearchState, StopReason
from genpilot.search.context import Search
from genpilot.search.decision.cluster import cluster_round
from genpilot.search.decision.policy import Policy, Ruling, round_limit
from genpilot.search.decision.ruling import rule_by_evidence
from genpilot.search.decision.weighing import Prospect, Weighing, weigh
from genpilot.search.diagnosis.branches import analyze, settle_errors
from genpilot.search.proposal.entry import entrants
from genpilot.search.proposal.memory import counted_summary, remember
from genpilot.search.proposal.rewriters import has_earlier, write_openings
from genpilot.search.proposal.tactics import Plan, Rewording, by_playbook, plans_for
from genpilot.search.scoring import next_seed, score_at


class ByEvidence(Policy):
    """The first round has the texts that were written without an image, and the pilot's.

    Each later one has up to `candidates` repairs, each written when there is an image for it.
    """

    @property
    def least_images(self) -> int:
        return self.options.diagnosis_images + 1

    @property
    def most_images(self) -> None:
        return None

    def contenders(self, state: SearchState) -> Collection[int]:
        return range(len(state.candidates))

    async def play_round(self, search: Search) -> int | StopReason:
        state, number = search.state, len(search.state.leaders)
        repairs_left = self.options.candidates if state.rounds else 0
        if has_earlier(search) and EARLIER not in state.openings and search.images_left:
            await self._open(search, EARLIER)

        leader, tried = state.best.id, False
        while True:
            weighing = await asyncio.to_thread(self._weigh, search, leader, repairs_left)
            leader, value = weighing.leader, weighing.ranking.value
            worthwhile = value.max() > search.allowance.threshold
            if not (worthwhile and search.images_left):
                break
            text, tried = weighing.texts[int(value.argmax())], True
            if isinstance(text, Prospect):  # The instruction goes before any repair, if worthwhile.
                prospects = zip(weighing.texts, value > search.allowance.threshold, strict=True)
                text = next(own for own, worth in prospects if isinstance(own, Prospect) and worth)
            if isinstance(text, int):
                await _draw(search, text)
            elif text.plan[0].tactic == search.prior.instruction:
                await self._open(search, search.prior.instruction)
            elif not repairs_left:
                break
            elif await self._repair(search, state.candidates[leader]):
                repairs_left -= 1
            else:  # The refiner has nothing new to offer in this round.
                repairs_left = 0

        if tried or any(candidate.round == number for candidate in state.candidates):
            await self._remember(search, weighing)
            return leader
        if not search.faults(leader):
            return "passed"
        return "budget" if worthwhile else self._limit(state.leaders) or "settled"

    def _limit(self, leaders: list[int]) -> StopReason | None:
        """Why no more repairs may follow these rounds. The first round does not count."""
        return round_limit(leaders[1:], self.options) if len(leaders) > 1 else None

    def _weigh(self, search: Search, leader: int, repairs_left: int) -> Weighing:
        """`leader` is a guess. A repair is of the leader, so a wrong guess means weighing again."""
        state, prior = search.state, search.prior
        prospects = []
        # An earlier run's rewrite that still works needs no rival.
        stands = (
            leader != ORIGINAL
            and leader == state.openings.get(EARLIER)
            and not search.faults(leader)
        )
        if prior.instruction not in state.openings and not stands:
            prospects.append(Prospect(ORIGINAL, (Rewording(None, prior.instruction),)))
        ended = state.leaders if repairs_left else [*state.leaders, leader]
        if not self._limit(ended):
            faults = search.faults(leader)
            suspects = faults or range(len(state.questions))
            plans = plans_for(search, state.candidates[leader], suspects, by_playbook)
            prospects.append(Prospect(leader, next(plans), writable=bool(faults)))

        weighing = weigh(state, prior, self.options, prospects)
        if weighing.leader != leader:
            return self._weigh(search, weighing.leader, repairs_left)
        return weighing

    async def _open(self, search: Search, name: str) -> None:
        await write_openings(search, [name])
        if not search.state.drawn(candidate := search.state.openings[name]):
            await _draw(search, candidate)

    async def _repair(self, search: Search, parent: Candidate) -> bool:
        """Whether the refiner wrote a new text that the guard passed."""
        await analyze(search)  # Equations 2 to 5.
        if not (faults := search.faults(parent.id)):  # Its images could not be asked again.
            return False

        async def written(plan: Plan) -> list[int]:
            order = search.parts.refiner.order(search, parent, faults, repeat(plan))
            return (await entrants(search, [order]))[0] or []  # Equation 6.

        plans = plans_for(search, parent, faults, by_playbook)
        try:
            admitted = await written(next(plans))
        except PromptError:  # The refiner may stumble over one tactic and not the next.
            admitted = await written(next(plans))
        if admitted:
            await _draw(search, admitted[0])
        return bool(admitted)

    async def _remember(self, search: Search, weighing: Weighing) -> None:
        """The best of each cluster, so that the refiner recalls unlike tries (equation 10)."""
        state = search.state
        by_utility = (weighing.texts[place] for place in (-weighing.ranking.utility).argsort())
        drawn = [c for c in by_utility if isinstance(c, int) and c != ORIGINAL and state.judged(c)]
        sampled = drawn[: self.options.samples]
        if self.options.clustering and drawn:
            clusters = await cluster_round(search, drawn)
            sampled = [min(cluster.members, key=drawn.index) for cluster in clusters]
        if self.options.memory:
            known = {entry.candidate for entry in state.memory}
            await remember(search, [c for c in sampled if c not in known], counted_summary)

    async def rule(self, search: Search, reason: StopReason) -> Ruling:
        ruling = await asyncio.to_thread(rule_by_evidence, search, reason)
        await settle_errors(search)
        return ruling


async def _draw(search: Search, candidate: int) -> None:
    await score_at(search, [(candidate, next_seed(search, candidate))])
