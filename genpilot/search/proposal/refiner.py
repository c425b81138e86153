"""The refinement agent: drafts that repair the best prompt's faults, each by named tactics."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from genpilot.agents import roles
from genpilot.configs.settings import Tactic
from genpilot.records import Edit
from genpilot.search.context import Search, tolerantly
from genpilot.search.proposal.entry import Draft, Order
from genpilot.search.proposal.exact import fixed_text
from genpilot.search.proposal.guard import terms_to_keep
from genpilot.search.proposal.memory import recall
from genpilot.search.proposal.merging import Merge, by_segment
from genpilot.search.proposal.tactics import Chooser, like_repairs
from genpilot.search.seeds import derive

Step = tuple[int | None, str]  # A segment, or the whole prompt, and the tactic for it.

SHOWN = 6  # Of the earlier texts, and again of the refused ones.


class Refiner:
    def __init__(self, tactics: Mapping[str, Tactic], choose: Chooser, merge: Merge) -> None:
        self._tactics, self._choose, self._merge = tactics, choose, merge

    async def __call__(self, search: Search, order: Order) -> list[Draft]:
        groups = by_segment(search.state, order.faults)
        plans = self._plans(search, groups, order.wanted)
        spare = await search.generator.spare_tokens(search.state.best.text)

        async def write(step: Step, count: int) -> tuple[Step, list[str]]:
            faults = groups.get(step[0], order.faults)
            room = spare if step[0] is None else spare // len(groups)
            return step, await self._write(search, step, faults, count, room, order.tries)

        async def draft(edits: tuple[Edit, ...]) -> Draft:
            whole = edits[0].segment is None
            return Draft(
                edits[0].text if whole else await self._merge(search, edits), "refiner", edits
            )

        repaired = search.repaired(search.state.best.id)
        counts = Counter(step for plan in plans for step in plan)
        texts = dict(await tolerantly(write(*counted) for counted in counts.items()))

        def edit(segment: int | None, tactic: str) -> Edit:
            text, faults = texts[segment, tactic].pop(0), tuple(order.faults)
            return Edit(segment=segment, tactic=tactic, text=text, faults=faults, repaired=repaired)

        edited = (tuple(edit(*step) for step in plan if texts.get(step)) for plan in plans)
        return await tolerantly(map(draft, filter(None, edited)))

    def _plans(
        self, search: Search, groups: Mapping[int | None, Sequence[int]], wanted: int
    ) -> list[list[Step]]:
        """A draft rewrites the whole prompt, or else each faulty segment by its own tactic."""
        partial = {name: tactic for name, tactic in self._tactics.items() if not tactic.whole}
        (worst, faults), *others = groups.items()
        turns = {s: self._choose(search, partial, s, own) for s, own in others}
        return [
            [(worst, name), *((segment, next(names)) for segment, names in turns.items())]
            if name in partial
            else [(None, name)]
            for name in islice(self._choose(search, self._tactics, worst, faults), wanted)
        ]

    async def _write(
        self, search: Search, step: Step, faults: Sequence[int], count: int, room: int, tries: int
    ) -> list[str]:
        state, (segment, tactic) = search.state, step
        text = state.wording(state.best, segment) or ""
        errors = {error.question: error for error in state.errors}
        patterns = dict.fromkeys(errors[q].pattern if q in errors else "other" for q in faults)
        earlier = [
            (wording, candidate.rejection)
            for candidate in state.candidates[1:]
            if (wording := state.wording(candidate, segment)) not in (None, text)
        ]
        replies = await search.agents.sample(
            roles.REFINE.with_room_for(text),
            count,
            derive(search.settings.seed, state.key, len(state.leaders), step, tries),
            await search.picture(state.worst(state.best.id).image),
            text=text,
            prompt=state.best.text,
            original=state.prompt,
            checklist=[q for q in state.questions if segment in (None, q.segment)],
            faults=[(state.questions[fault], errors.get(fault)) for fault in faults],
            tactic=tactic,
            instruction=self._tactics[tactic].instruction
            or " ".join(roles.PATTERNS[pattern] for pattern in patterns),
            keep=await asyncio.to_thread(fixed_text, text, terms_to_keep(search)),
            room=room,
            add_detail=search.options.add_detail,
            repairs=like_repairs(search, faults, tactic),
            memory=recall(state, segment),
            tried=[wording for wording, refusal in earlier if not refusal][-SHOWN:],
            refused=[pair for pair in earlier if pair[1]][-SHOWN:],
        )
        return [reply.text for reply in replies]
