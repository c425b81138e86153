"""The five parts of the search. The settings choose each here, once."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from genpilot.agents.rendering import check_templates
from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import SearchSettings, Settings
from genpilot.ports import JudgeModel, UsageError
from genpilot.search.audit import PAIR
from genpilot.search.context import Search
from genpilot.search.decision.acceptance import Always, Confirmed, Higher
from genpilot.search.decision.best_of_n import BestOfN
from genpilot.search.decision.draws import PROOF
from genpilot.search.decision.evidence import Evidence
from genpilot.search.decision.paper import Paper
from genpilot.search.decision.policy import Policy
from genpilot.search.decision.race import Race
from genpilot.search.decision.rewrite import Rewrite
from genpilot.search.diagnosis.checklist import write_checklist
from genpilot.search.judge import Judge, RatingJudge
from genpilot.search.proposal import guard
from genpilot.search.proposal.entry import Proposer
from genpilot.search.proposal.merging import agent_merge, spliced
from genpilot.search.proposal.refiner import Refiner
from genpilot.search.proposal.rewriters import instructed, openings_first, rewrite_blind
from genpilot.search.proposal.tactics import by_playbook, in_turn, tactics_of

# A schedule of the paper's or a baseline's kind gathers no evidence of its own, so it confirms.
ACCEPTANCES = {"evidence": Confirmed, "confirmed": Confirmed, "higher": Higher, "always": Always}
DEFAULTS = SearchSettings()
JUDGES = {"questions": Judge, "rating": RatingJudge}
MERGES = {"splice": spliced, "agent": agent_merge}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parts:
    checklist: Callable[[Search], Awaitable[None]]
    judge: Judge
    proposer: Proposer
    guard: guard.Guard
    policy: Policy


def choose_parts(settings: Settings, own_judge: JudgeModel | None = None) -> Parts:
    options = settings.search
    acceptance = ACCEPTANCES[options.accept](options)
    tactics, merge = tactics_of(options), MERGES[options.merge]
    proposer = openings_first(Refiner(tactics, in_turn, merge))
    policy: Policy
    match options.method:
        case "genpilot" if options.by_evidence:
            policy = Evidence(options, tactics, reserve=PAIR * settings.audit)
            proposer = openings_first(Refiner(tactics, by_playbook, merge))
        case "genpilot":
            policy = (Race if options.race else Paper)(options, acceptance)
        case "best-of-n":
            policy = BestOfN(options, Higher(options))
        case "rewrite":
            policy = Rewrite(options, acceptance)
            proposer = instructed if options.instruction else rewrite_blind
    checks = [guard.exact_checks] * options.exact_checks + [guard.meaning] * options.guard
    judge = JUDGES[options.scorer](own_judge)
    return Parts(write_checklist, judge, proposer, guard.Guard(checks), policy)


def check_search(settings: Settings) -> None:
    """Raise `UsageError`, before any work, for settings that the parts cannot work with."""
    options, parts = settings.search, choose_parts(settings)
    if options.instruction and parts.proposer is not instructed:
        raise UsageError("search.instruction is only for the method rewrite.")
    if settings.rewriter and options.method != "genpilot":
        raise UsageError("A baseline takes no rewriter. Name its model with refiner.model.")
    if options.max_images and options.max_images < parts.policy.least_images:
        raise UsageError(
            f"search.max_images must be at least {parts.policy.least_images} with these seeds and "
            "looks. Raise it, or lower search.seeds or search.looks."
        )
    if isinstance(parts.policy, Evidence):
        if options.mean_images < (least := options.diagnosis_images + 1 + PROOF):
            raise UsageError(
                f"search.mean_images must be at least {least}, to draw a prompt and a rewrite. "
                "Raise it, or lower search.diagnosis_images."
            )
        if (options.looks, options.alpha) != (DEFAULTS.looks, DEFAULTS.alpha):
            log.warning("search.looks and search.alpha take effect only with --config confirmed.")
    elif options.mean_images != DEFAULTS.mean_images or isinstance(options.playbook, Playbook):
        raise UsageError(
            "search.mean_images and a pinned search.playbook are only for the default search, "
            "which decides by evidence. Bound this one with search.max_images."
        )
    if settings.auditor and not settings.audit:
        raise UsageError("An auditor is set, and audit is false. Remove one of the two.")
    check_templates(settings)
