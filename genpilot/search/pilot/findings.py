"""What the pilot has to show: its arms' measured differences, and some repairs that worked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from genpilot.configs.playbook import KINDS, Comparison
from genpilot.evidence.intervals import mean_of
from genpilot.records import Kind, Repair, SearchState, Stage

FALSE_ALARM = 0.05  # The chance of any false verdict on a kind of question.
EXAMPLES = 3  # For each kind of question.
LONGEST = 600  # Characters of each of an example's texts.


def comparisons_of(states: Sequence[SearchState]) -> tuple[Comparison, ...]:
    """For each arm, over all questions and by kind. A prompt counts once in each."""
    values: dict[tuple[Stage, Kind | None, str], list[float]] = defaultdict(list)
    for state in states:
        for trial in state.trials:
            by_kind: dict[Kind | None, list[float]] = defaultdict(list)
            for question, difference in trial.differences.items():
                by_kind[None].append(difference)
                by_kind[state.questions[question].kind].append(difference)
            for kind, differences in by_kind.items():
                values[trial.stage, kind, trial.arm].append(fmean(differences))

    tests, found = Counter(kind for _, kind, _ in values), []
    for (stage, kind, arm), own in values.items():
        mean = mean_of(own)
        low, high = mean.interval()
        # Of a dozen intervals, one would exclude zero by chance. So the verdict's is wider.
        least, most = mean.interval(FALSE_ALARM / tests[kind])
        found.append(
            Comparison(
                stage=stage,
                arm=arm,
                kind=kind,
                prompts=len(own),
                difference=round(mean.value, 4),
                low=round(max(low, -1), 4),
                high=round(min(high, 1), 4),
                verdict="helps" if least > 0 else "hurts" if most < 0 else "unclear",
            )
        )
    kinds = [None, *KINDS]
    return tuple(sorted(found, key=lambda c: (c.stage, kinds.index(c.kind), -c.difference, c.arm)))


def repairs_of(states: Sequence[SearchState], threshold: float) -> dict[Kind, tuple[Repair, ...]]:
    """Repairs that passed a question which their parent failed every time, the surest first."""
    found: dict[Kind, dict[str, tuple[int, Repair]]] = defaultdict(dict)
    for state in states:
        for trial in (trial for trial in state.trials if trial.stage == "tactic"):
            candidate = state.candidates[trial.candidate]
            parent, edit = state.candidates[candidate.parent or 0], candidate.edits[0]
            before = state.wording(parent, edit.segment) or ""
            for place, difference in trial.differences.items():
                question, count = state.questions[place], state.count(parent.id, place, threshold)
                bears = edit.segment in (None, question.segment)
                short = max(len(before), len(edit.text)) <= LONGEST
                if difference > 0 and not count.passed and bears and short:
                    repair = Repair(
                        question=question.text,
                        tactic=trial.arm,
                        before=before,
                        after=edit.text,
                        gain=difference,
                    )
                    found[question.kind].setdefault(before, (count.images, repair))
    return {
        kind: tuple(repair for _, repair in sorted(own.values(), key=lambda p: -p[0])[:EXAMPLES])
        for kind, own in found.items()
    }
