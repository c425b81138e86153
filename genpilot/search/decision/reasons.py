"""A result's reason, for a person."""

from genpilot.records import ORIGINAL, SearchState, StopReason
from genpilot.search.decision.belief import Belief
from genpilot.search.decision.field import Field


def _percent(chance: float) -> str:
    """No belief is certain, whatever its samples say."""
    return f"{min(max(chance, 0.01), 0.99):.0%}"


def census(state: SearchState, reason: StopReason) -> str:
    rewrites = state.candidates[1:]
    scored = sum(bool(state.judged(candidate.id)) for candidate in rewrites)
    refused = sum(bool(candidate.rejection) for candidate in rewrites)
    lost = len({score.candidate for score in state.scores} - {ORIGINAL}) - scored
    return (
        f"{scored} scored, and {refused} refused by the guard."
        + f" No image of {lost} more could be scored." * bool(lost)
        + " The budget ended the search." * (reason == "budget")
    )


def improved(state: SearchState, belief: Belief) -> str:
    text = belief.texts[state.best.id]
    before, after, outlook = belief.chances({}), belief.chances(text), belief.outlook(text)
    most = max(before, key=lambda question: after[question] - before[question])
    return (
        f"“{state.questions[most].text}” should now hold in {_percent(after[most])} of images, up "
        f"from {_percent(before[most])}. The chance that the rewrite is better is "
        f"{_percent(outlook.p_better)}, and that it is clearly worse {_percent(outlook.risk)}."
    )


def good(state: SearchState, belief: Belief) -> str:
    return (
        f"Its {len(state.judged(ORIGINAL))} images show no lasting fault: even its weakest "
        f"requirement should hold in {_percent(min(belief.chances({}).values()))} of images."
    )


def kept(state: SearchState, field: Field, reason: StopReason) -> str:
    belief = field.belief
    chances = belief.chances({})
    worst = min(chances, key=chances.__getitem__)
    found = f"“{state.questions[worst].text}” should hold in {_percent(chances[worst])} of images."
    outlooks = {c: belief.outlook(belief.texts[c]) for c in belief.texts if c and state.judged(c)}
    if outlooks:
        best = max(outlooks, key=lambda candidate: outlooks[candidate].gain)
        _, p_better, risk = outlooks[best]
        doubts = (f"it may lose “{state.questions[q].text}”" for q in field.losses(best))
        odds = f"the chance that it is better is {_percent(p_better)}"
        odds += f", and that it is clearly worse {_percent(risk)}"
        why = field.bar(best) or next(doubts, odds)
        return f"{found} The best rewrite is not worth the change: {why}. {census(state, reason)}"
    if any(c.rejection for c in state.candidates) or len(state.scores) > len(state.drawn(ORIGINAL)):
        return f"{found} No rewrite was weighed: {census(state, reason)}"
    if reason == "budget":
        return f"{found} The budget left no room for a rewrite."
    if reason == "passed":
        return f"{found} Its few images show no fault to repair."
    return f"{found} No rewrite was likely enough to help to be worth its images."
