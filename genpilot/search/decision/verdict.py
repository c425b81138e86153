"""How a search by evidence ends."""

from genpilot.ports import WITHHELD, OverBudget, Untested
from genpilot.records import ORIGINAL, StopReason
from genpilot.search.context import Search
from genpilot.search.decision import reasons
from genpilot.search.decision.belief import MET
from genpilot.search.decision.field import Field
from genpilot.search.decision.policy import Ruling
from genpilot.search.decision.repairs import repairs_of
from genpilot.search.playbook.tallies import lessons_of

LUCKY = 2  # So few right images do not make a prompt good.


def weigh(search: Search, reason: StopReason) -> Ruling:
    """Rule on the best prompt, and leave each candidate's outlook and the lessons in the state."""
    state, field = search.state, Field(search)
    belief, best = field.belief, state.best.id
    for place, text in belief.texts.items():
        gain, p_better, _ = belief.outlook(text)
        found = {"expected_gain": gain / len(state.questions), "p_better": p_better}
        state.candidates[place] = state.candidates[place].model_copy(update=found)
    state.lessons = lessons_of(state, search.options.threshold, repairs_of(state, belief))
    expected = state.best.expected_gain, state.best.p_better
    if best != ORIGINAL:
        return Ruling("improved", reasons.improved(state, belief), None, *expected)
    _check_tested(search, field)
    chances = belief.chances({})
    passes = not search.faults(ORIGINAL) and min(chances.values()) >= MET
    if passes and len(state.judged(ORIGINAL)) > LUCKY:
        return Ruling("already_good", reasons.good(state, belief), None, *expected)
    return Ruling("no_gain", reasons.kept(state, field, reason), None, *expected)


def _check_tested(search: Search, field: Field) -> None:
    """Nothing is known if faults kept all rewrites, or a promising one, from being weighed."""
    state = search.state
    faults = [s for s in state.scores if s.missing not in (None, *WITHHELD, OverBudget.kind)]
    struck = {fault.candidate for fault in faults} - {ORIGINAL}
    scored = [c for c in struck if state.judged(c)]
    none_scored = not any(state.judged(c.id) for c in state.candidates[1:])
    if (struck and none_scored) or any(field.merit(field.belief.texts[c]) > 0 for c in scored):
        kinds = ", ".join(sorted({str(fault.missing) for fault in faults}))
        raise Untested(f"Too few images could be scored to weigh a rewrite ({kinds}).")
