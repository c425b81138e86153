"""Successive halving of the instructions, on their differences from the original."""

from collections.abc import Sequence
from statistics import fmean

from genpilot.configs.budget import Budget
from genpilot.configs.settings import Settings
from genpilot.evidence.intervals import mean_of
from genpilot.records import Record, SearchState
from genpilot.search.arms import instructions_of
from genpilot.search.prior import Prior

STEPS = 3
CLEAR = 3  # Standard errors, by which the winner must differ from the original to leave no doubt.


class Standings(Record, frozen=True):
    """The instructions that go into a step, best first.

    If it is `in_doubt` whether the winner beats the original, the last step draws both again.
    """

    instructions: tuple[str, ...]
    in_doubt: bool = False


def first_standings(settings: Settings, start: Prior, budget: Budget) -> Standings:
    """A few new prompts could overturn a much larger pilot's choice only by luck."""
    if start.playbook.prompts > 2 * budget.raced:
        return Standings(instructions=(start.instruction,))
    # A tie goes to the first, which is the earlier playbook's if there is one.
    return Standings(
        instructions=tuple(dict.fromkeys([start.instruction, *instructions_of(settings)]))
    )


def next_standings(before: Standings, states: Sequence[SearchState], step: int) -> Standings:
    """For a step after the first. Only the winner goes into the last."""
    gains = {name: _gains(states, name) for name in before.instructions}
    ranked = sorted(gains, key=lambda name: fmean(gains[name] or [-1]), reverse=True)
    if step < STEPS - 1:
        return Standings(instructions=tuple(ranked[: -(-len(ranked) // 2)]))
    gain = mean_of(gains[ranked[0]] or [0])
    return Standings(instructions=(ranked[0],), in_doubt=abs(gain.value) < CLEAR * gain.error)


def _gains(states: Sequence[SearchState], instruction: str) -> list[float]:
    trials = (trial for state in states for trial in state.trials if trial.arm == instruction)
    return [fmean(trial.differences.values()) for trial in trials]
