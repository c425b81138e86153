"""Test-time prompt optimization (section 3.4): the loop for one prompt."""

from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import MAX_PROMPT_LENGTH, Settings
from genpilot.ports import Journal, Models, OverBudget, PromptError, TooLong
from genpilot.records import ORIGINAL, Candidate, SearchState, StopReason
from genpilot.search.budget import Budget
from genpilot.search.context import Search, together
from genpilot.search.parts import choose_parts
from genpilot.search.proposal.entry import entrants
from genpilot.search.scoring import draw


async def optimize(
    state: SearchState,
    settings: Settings,
    models: Models,
    journal: Journal,
    playbook: Playbook | None = None,
    budget: Budget | None = None,
) -> None:
    """Carry `state` on from wherever it stands until it has a result."""
    check_length(state.prompt)
    if state.result:
        return
    parts = choose_parts(settings, models.judge)
    search = Search(state, settings, models, journal, parts, playbook, budget)
    if not state.leaders:
        await _begin(search)
        await search.save()
    state.result = await search.parts.policy.decide(search, await _play(search))
    await search.save()


def check_length(prompt: str) -> None:
    if len(prompt) > MAX_PROMPT_LENGTH:
        raise TooLong(
            f"The prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_LENGTH:,}."
        )


async def _begin(search: Search) -> None:
    state, images = search.state, search.options.diagnosis_images
    state.overflow = max(0, -await search.generator.spare_tokens(state.prompt))
    state.candidates = [Candidate(id=ORIGINAL, round=0, text=state.prompt)]
    await together([search.parts.checklist(search), draw(search, [ORIGINAL], images)])
    await search.parts.policy.examine(search)  # Equations 2 to 5.
    state.leaders = [ORIGINAL]


async def _play(search: Search) -> StopReason:
    """Each round starts from the best prompt so far, and ends by naming the next."""
    state, policy = search.state, search.parts.policy
    while isinstance(plan := await policy.plan(search), list):
        try:
            admitted = await entrants(search, plan)  # Equation 6.
            state.leaders.append(await policy.select(search, admitted))  # Equations 7 to 10.
        except OverBudget:
            state.leaders.append(state.best.id)
            return "budget"
        except PromptError:
            # With no rewrite scored, "no gain" would be a guess. Otherwise paid work is weighed.
            if not any(state.judged(candidate.id) for candidate in state.candidates[1:]):
                raise
            state.leaders.append(state.best.id)
            return "fault"
        await search.save()
    return plan
