"""Draw a random sample of a shard's rewrites again, on seeds that decided nothing."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from genpilot.configs.settings import Settings
from genpilot.ports import Journal, Models, PromptError
from genpilot.records import ORIGINAL, Score, SearchState
from genpilot.search.budget import AUDIT_SHARE
from genpilot.search.context import Workspace, together
from genpilot.search.judge import Judge
from genpilot.search.seeds import derive, image_seed

PAIR = 2  # An audited prompt's images: one of the original, and one of its rewrite.


def choose_sample(states: Sequence[SearchState], settings: Settings) -> list[SearchState]:
    """As many as the shard's images pay for, each with its `audit_weight` set.

    A prompt that was kept gains exactly nothing, so only rewrites are drawn.
    """
    cap = settings.search.max_images
    rewritten = [s for s in states if not s.failure and s.result and s.result.candidate != ORIGINAL]
    open_to = [state for state in rewritten if not cap or state.cost.images + PAIR <= cap]
    images = sum(state.cost.images for state in states) * AUDIT_SHARE / (1 - AUDIT_SHARE)
    open_to.sort(key=lambda state: derive(settings.seed, state.key, "audit"))
    sample = open_to[: int(images // PAIR) * settings.audit]
    for state in sample:
        state.audit_weight = len(rewritten) / len(sample)
    return sample


async def audit(state: SearchState, settings: Settings, models: Models, journal: Journal) -> None:
    """Add the pair's scores to a finished state. Its result stays as it is."""
    assert state.result
    if settings.auditor:
        seated = {**models.agents, "judge": models.agents["auditor"]}
        models = replace(
            models,
            agents=seated,
            judge=models.auditor,
            surveying={"judge"} if "auditor" in models.surveying else set(),
        )
        settings = settings.model_copy(update={"judge": settings.auditor})
    workspace = Workspace(state, settings, models, journal, settings.search.max_tokens)
    judge = Judge(models.judge)
    seed = image_seed(settings.seed, state.key, "audit", 0)

    async def scored(candidate: int) -> Score:
        slot = Score(candidate=candidate, round=len(state.leaders), purpose="audit", seed=seed)
        try:
            picture = await workspace.draw(state.candidates[candidate].text, seed)
            answers = tuple(
                v.p_yes for v in await judge.answer(workspace, picture, state.questions)
            )
        except PromptError as fault:
            return slot.model_copy(update={"missing": fault.kind})
        found = {"image": picture.name, "answers": answers, "value": fmean(answers)}
        return slot.model_copy(update=found)

    state.scores += await together(map(scored, (ORIGINAL, state.result.candidate)))
