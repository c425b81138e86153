"""Draw a finished prompt three ways on new seeds: as it was, freely rewritten, and as returned."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

from genpilot.configs.budget import Budget
from genpilot.configs.settings import Settings
from genpilot.ports import Filtered, Journal, Models, PromptError
from genpilot.records import FREE, ORIGINAL, AuditScores, Candidate, Score, SearchState
from genpilot.search.context import Workspace, together
from genpilot.search.judge import Judge
from genpilot.search.proposal.rewriters import free_rewrite
from genpilot.search.seeds import image_seed


async def audit(
    state: SearchState, settings: Settings, models: Models, journal: Journal, budget: Budget
) -> None:
    """Add the audit's scores to the state. Its result stays as it is."""
    assert state.result
    if settings.auditor:
        settings, models = _with_auditor_as_judge(settings, models)
    workspace = Workspace(state, settings, models, journal, settings.search.max_tokens)
    judge, free = Judge(models.judge), await _free_candidate(workspace)

    async def scored(candidate: int, index: int) -> Score:
        seed = image_seed(settings.seed, state.seed_key, "audit", index)
        slot = Score(candidate=candidate, round=len(state.leaders), purpose="audit", seed=seed)
        try:
            picture = await workspace.draw(state.candidates[candidate].text, seed)
            verdicts = await judge.answer(workspace, picture, state.questions)
        except PromptError as fault:
            return slot.model_copy(update={"missing": fault.kind})
        answers = tuple(verdict.p_yes for verdict in verdicts)
        found = {"image": picture.name, "answers": answers, "value": fmean(answers)}
        return slot.model_copy(update=found)

    # A text that stands in two arms is drawn once, so that their difference is exactly nothing.
    texts = sorted({ORIGINAL, state.result.candidate, free or ORIGINAL})
    seeds = range(budget.audit_seeds)
    scores = await together(scored(text, index) for text in texts for index in seeds)
    state.scores += scores

    before, after, rival = (
        _shares([score for score in scores if score.candidate == text])
        for text in (ORIGINAL, state.result.candidate, free)
    )
    if before and after:
        weight = budget.prompts / budget.audited
        state.audit = AuditScores(weight=weight, before=before, free=rival or None, after=after)


def _with_auditor_as_judge(settings: Settings, models: Models) -> tuple[Settings, Models]:
    seated = replace(
        models,
        agents={**models.agents, "judge": models.agents["auditor"]},
        judge=models.auditor,
        surveying={"judge"} if "auditor" in models.surveying else set(),
    )
    return settings.model_copy(update={"judge": settings.auditor}), seated


async def _free_candidate(workspace: Workspace[SearchState]) -> int | None:
    """No guard sees it, as none would see a user's own free rewrite."""
    state = workspace.state
    with suppress(PromptError):
        text = await free_rewrite(workspace.agents, workspace.settings, state.prompt)
        if (known := state.find(text)) is not None:
            return known
        state.candidates.append(
            Candidate(id=len(state.candidates), round=0, text=text, parent=ORIGINAL, proposer=FREE)
        )
        return state.candidates[-1].id
    return None


def _shares(images: Sequence[Score]) -> tuple[float, ...]:
    """An image that a safety checker withheld meets nothing. Any other fault voids them all."""
    if any(image.missing not in (None, Filtered.kind) for image in images):
        return ()
    return tuple(fmean([p_yes >= 0.5 for p_yes in image.answers] or [0]) for image in images)
