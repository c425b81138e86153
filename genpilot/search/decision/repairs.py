"""The repairs of a returned rewrite that are worth showing to the refiner on other prompts."""

from genpilot.records import ORIGINAL, Repair, SearchState
from genpilot.search.decision.belief import Belief

SURE, CLEAR = 0.9, 0.3  # The least `p_better`, and the least gain of the repaired question.
LONGEST = 600  # Characters of each of a repair's texts.


def repairs_of(state: SearchState, belief: Belief) -> dict[int, Repair]:
    """By question."""
    returned = belief.texts[state.best.id]
    if belief.outlook(returned).p_better < SURE:
        return {}
    before, after, repairs = belief.chances({}), belief.chances(returned), {}
    for place, question in enumerate(state.questions):
        if (gain := after[place] - before[place]) >= CLEAR and (
            edit := returned[state.segment_of(place)]
        ):
            old = state.wording(state.candidates[ORIGINAL], edit.segment) or ""
            if max(len(old), len(edit.text)) <= LONGEST:
                repairs[place] = Repair(
                    question=question.text,
                    tactic=edit.tactic,
                    before=old,
                    after=edit.text,
                    gain=round(gain, 3),
                )
    return repairs
