"""Test-time prompt optimization (section 3.4): the loop for one prompt."""

from genpilot.configs.settings import MAX_PROMPT_LENGTH
from genpilot.ports import OverBudget, PromptError, TooLong
from genpilot.records import ORIGINAL, Candidate, StopReason
from genpilot.search.context import Search, together
from genpilot.search.diagnosis.branches import score_original
from genpilot.search.scoring import draw


async def optimize(search: Search) -> None:
    """Carry the state on from wherever it stands until it has a result."""
    if search.state.result:
        return
    await begin(search)
    search.state.result = await search.parts.policy.decide(search, await _play(search))
    await search.save()


def check_length(prompt: str) -> None:
    if len(prompt) > MAX_PROMPT_LENGTH:
        raise TooLong(
            f"The prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_LENGTH:,}."
        )


async def begin(search: Search) -> None:
    """Write the checklist and score the original, unless that is done."""
    state, images = search.state, search.options.diagnosis_images
    if state.leaders:
        return
    check_length(state.prompt)
    state.overflow = max(0, -await search.generator.spare_tokens(state.prompt))
    state.candidates = [Candidate(id=ORIGINAL, round=0, text=state.prompt)]
    await together([search.parts.checklist(search), draw(search, ORIGINAL, images)])
    await score_original(search)
    await search.parts.policy.examine(search)
    state.leaders = [ORIGINAL]
    await search.save()


async def _play(search: Search) -> StopReason:
    """Each round ends by naming the best prompt so far."""
    state = search.state
    while True:
        try:
            outcome = await search.parts.policy.play_round(search)
        except OverBudget:
            state.leaders.append(state.best.id)
            return "budget"
        except PromptError:
            # With no rewrite scored, "no gain" would be a guess. Otherwise paid work is weighed.
            untried = not any(state.judged(candidate.id) for candidate in state.candidates[1:])
            if untried and search.faults(ORIGINAL):
                raise
            state.leaders.append(state.best.id)
            return "fault"
        if isinstance(outcome, str):
            return outcome
        state.leaders.append(outcome)
        await search.save()
