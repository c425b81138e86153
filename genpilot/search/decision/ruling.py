"""How a search by evidence ends: which text is returned, and what is claimed for it."""

import numpy as np

from genpilot.evidence.model import FIRST_YES
from genpilot.evidence.posterior import Evidence, belief_of
from genpilot.ports import WITHHELD, OverBudget, Untested
from genpilot.records import ORIGINAL, StopReason
from genpilot.search.context import Search
from genpilot.search.decision import reasons
from genpilot.search.decision.policy import Ruling, keep_original
from genpilot.search.decision.weighing import weigh

# A prompt's own images show a rewrite to be better if they make that this likely, to a sceptic.
SHOWN = 0.85


def rule_by_evidence(search: Search, reason: StopReason) -> Ruling:
    """It also leaves each candidate's expected gain in the state."""
    state, prior, options = search.state, search.prior, search.options
    weighing = weigh(state, prior, options)
    ranking = weighing.ranking
    for text, gain, p_better in zip(weighing.texts, ranking.gain, ranking.p_better, strict=True):
        assert isinstance(text, int)
        found = {"expected_gain": float(gain) / len(state.questions), "p_better": float(p_better)}
        state.candidates[text] = state.candidates[text].model_copy(update=found)

    leader = state.candidates[weighing.leader]
    shown = leader.id != ORIGINAL and _is_shown(search, leader.id)
    if leader.id == ORIGINAL or (options.require_proof and not shown):
        _check_tested(search)
        return keep_original(search, reason)._replace(expected_gain=0, p_better=0)
    return Ruling(
        leader.id,
        "improved" if shown else "rewritten",
        reasons.changed(search, leader.id, shown),
        leader.expected_gain,
        leader.p_better,
        confirmed=options.require_proof,
    )


def _is_shown(search: Search, candidate: int) -> bool:
    """From these two texts' images alone, on the questions that either ever missed.

    Other questions would add only noise. Other rewrites' failures would count against the original,
    and so flatter whichever rewrite was lucky.
    """
    evidence, texts = search.prior.evidence_of(search.state)
    counts = evidence.counts[[0, texts.index(candidate)]]
    contested = np.flatnonzero(counts[..., :FIRST_YES].any((0, 2)))
    if not len(contested):
        return False
    pair = Evidence.of_original(len(contested)).with_text(np.ones_like(contested), parent=0)
    pair.counts[:] = counts[:, contested]
    before, after = belief_of(search.prior.sceptical_model, pair).right
    return bool(np.heaviside((after - before).sum(0), 0.5).mean() >= SHOWN)


def _check_tested(search: Search) -> None:
    """Nothing is known of a faulty prompt if faults kept all its rewrites from being scored.

    Where proof is required, it is enough that they took most of the images.
    """
    missing = [score.missing for score in search.state.scores if score.candidate != ORIGINAL]
    lost = [kind for kind in missing if kind and kind not in (*WITHHELD, OverBudget.kind)]
    scored = missing.count(None)
    too_few = scored < len(lost) if search.options.require_proof else not scored
    if lost and too_few and search.faults(ORIGINAL):
        faults = ", ".join(sorted(set(lost)))
        raise Untested(f"Too few images could be scored to weigh a rewrite ({faults}).")
