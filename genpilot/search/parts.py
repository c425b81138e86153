"""The parts of the search. The settings choose each here, once."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from genpilot.agents.rendering import check_templates
from genpilot.configs.budget import AUDIT_ARMS, LEAST_MEAN_IMAGES
from genpilot.configs.settings import Settings
from genpilot.ports import JudgeModel, UsageError
from genpilot.records import EARLIER
from genpilot.search.arms import instructions_of, tactics_of
from genpilot.search.context import Search
from genpilot.search.decision.best_of_n import BestOfN
from genpilot.search.decision.evidence import ByEvidence
from genpilot.search.decision.paper import Paper
from genpilot.search.decision.policy import Policy
from genpilot.search.decision.rewrite import Rewrite
from genpilot.search.diagnosis.checklist import write_checklist
from genpilot.search.judge import Judge, RatingJudge
from genpilot.search.proposal import guard
from genpilot.search.proposal.merging import agent_merge, spliced
from genpilot.search.proposal.refiner import Refiner

POLICIES: dict[str, type[Policy]] = {
    "evidence": ByEvidence,
    "paper": Paper,
    "best-of-n": BestOfN,
    "rewrite": Rewrite,
}
JUDGES = {"questions": Judge, "rating": RatingJudge}
MERGES = {"splice": spliced, "agent": agent_merge}


@dataclass(frozen=True)
class Parts:
    checklist: Callable[[Search], Awaitable[None]]
    judge: Judge
    refiner: Refiner
    guard: guard.Guard
    policy: Policy


def choose_parts(settings: Settings, own_judge: JudgeModel | None = None) -> Parts:
    options, checks = settings.search, list[guard.Check]([guard.not_declined])
    if options.exact_checks:
        checks.append(guard.exact_checks)
    if options.guard:
        checks.append(guard.meaning)
    return Parts(
        write_checklist,
        JUDGES[options.scorer](own_judge),
        Refiner(tactics_of(options), MERGES[options.merge]),
        guard.Guard(checks),
        POLICIES[options.policy](options),
    )


def check_search(settings: Settings) -> None:
    """Raise `UsageError`, before any work, for settings that the parts cannot work with."""
    check_templates(settings)
    options, policy = settings.search, choose_parts(settings).policy
    if settings.rewriter and options.policy not in ("evidence", "paper"):
        raise UsageError("A baseline takes no rewriter. Name its model with refiner.model.")
    names = [*instructions_of(settings), *tactics_of(options), EARLIER]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"'{twice[0]}' names two ways of rewriting. Give yours another name.")
    least = policy.least_images + (AUDIT_ARMS if settings.audit else 0)
    if options.max_images and options.max_images < least:
        raise UsageError(
            f"search.max_images must be at least {least}: for a prompt, a rewrite and the audit."
        )
    if options.mean_images and options.mean_images < (
        least := options.diagnosis_images - 1 + LEAST_MEAN_IMAGES
    ):
        raise UsageError(
            f"search.mean_images must be at least {least}: for a prompt, a rewrite and the audit."
        )
    if settings.auditor and not settings.audit:
        raise UsageError("An auditor is set, and audit is false. Remove one of the two.")
