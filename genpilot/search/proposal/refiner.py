"""The refinement agent: drafts that repair a text's faults, each by named tactics."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from genpilot.agents import roles
from genpilot.configs.settings import Tactic
from genpilot.records import Candidate, Edit
from genpilot.search.context import Search, tolerantly
from genpilot.search.proposal.entry import Attempt, Draft, Order
from genpilot.search.proposal.exact import fixed_text
from genpilot.search.proposal.guard import terms_to_keep
from genpilot.search.proposal.memory import recall
from genpilot.search.proposal.merging import Merge, by_segment
from genpilot.search.proposal.tactics import Plan, Rewording, like_repairs
from genpilot.search.seeds import derive

SHOWN = 6  # Of the earlier texts, and again of the refused ones.


class Refiner:
    def __init__(self, tactics: Mapping[str, Tactic], merge: Merge) -> None:
        self.tactics, self._merge = tactics, merge

    def order(
        self,
        search: Search,
        parent: Candidate,
        faults: Sequence[int],
        plans: Iterator[Plan],
        wanted: int = 1,
    ) -> Order:
        """Each draft takes the next of the plans. `faults` are the parent's, worst first."""

        async def write(attempt: Attempt) -> list[Draft]:
            chosen = list(islice(plans, attempt.wanted))
            return await self._drafts(search, parent, faults, chosen, attempt.number)

        return Order(write, wanted, search.options.tries)

    async def _drafts(
        self,
        search: Search,
        parent: Candidate,
        faults: Sequence[int],
        plans: Sequence[Plan],
        attempt: int,
    ) -> list[Draft]:
        state = search.state
        groups = by_segment(state, parent, faults)
        spare = await search.generator.spare_tokens(parent.text)
        # A seed that no earlier request of this prompt had, or the same text would come again.
        salt = search.settings.seed, state.seed_key, len(state.leaders), len(state.candidates)

        async def write(part: Rewording, count: int) -> tuple[Rewording, list[str]]:
            own = groups.get(part.segment, faults)
            room = spare if part.segment is None else spare // len(groups)
            seed = derive(*salt, attempt, *part)
            return part, await self._ask(search, parent, part, own, count, room, seed)

        async def draft(edits: tuple[Edit, ...]) -> Draft:
            whole = edits[0].segment is None
            text = edits[0].text if whole else await self._merge(search, parent, edits)
            return Draft(text, "refiner", edits, parent.id)

        counts = Counter(part for plan in plans for part in plan)
        texts = dict(await tolerantly(write(*counted) for counted in counts.items()))

        def edit(part: Rewording) -> Edit:
            return Edit(segment=part.segment, tactic=part.tactic, text=texts[part].pop(0))

        edited = (tuple(edit(part) for part in plan if texts.get(part)) for plan in plans)
        return await tolerantly(map(draft, filter(None, edited)))

    async def _ask(
        self,
        search: Search,
        parent: Candidate,
        part: Rewording,
        faults: Sequence[int],
        count: int,
        room: int,
        seed: int,
    ) -> list[str]:
        state, (segment, tactic) = search.state, part
        text = state.wording(parent, segment) or ""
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
            seed,
            await search.picture(state.worst(parent.id).image),
            text=text,
            prompt=parent.text,
            original=state.prompt,
            checklist=[q for q in state.questions if segment in (None, q.segment)],
            faults=[(state.questions[fault], errors.get(fault)) for fault in faults],
            counts=[search.count(parent.id, fault) for fault in faults],
            tactic=tactic,
            instruction=self.tactics[tactic].instruction
            or " ".join(roles.PATTERNS[pattern] for pattern in patterns),
            keep=await asyncio.to_thread(fixed_text, text, terms_to_keep(search)),
            room=room,
            add_detail=search.options.add_detail,
            repairs=like_repairs(search, faults, tactic),
            memory=recall(search, parent, segment),
            tried=[wording for wording, refusal in earlier if not refusal][-SHOWN:],
            refused=[pair for pair in earlier if pair[1]][-SHOWN:],
        )
        return [reply.text for reply in replies]
