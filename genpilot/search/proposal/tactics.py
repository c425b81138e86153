"""Choose tactics by the kind of fault."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from genpilot.agents.roles import TACTICS
from genpilot.configs.settings import SearchSettings, Tactic
from genpilot.ports import UsageError
from genpilot.records import SearchState


def tactics_of(options: SearchSettings) -> dict[str, Tactic]:
    """Those that the settings allow, the user's own first."""
    known = options.tactics | {n: t for n, t in TACTICS.items() if n not in options.tactics}
    if unknown := [name for name in options.only_tactics or () if name not in known]:
        raise UsageError(
            f"search.only_tactics names '{unknown[0]}'. The tactics are: {', '.join(known)}."
        )
    chosen = {
        name: known[name]
        for name in options.only_tactics or known
        if options.add_detail or not known[name].adds_detail
    }
    if not chosen:
        raise UsageError("Each of search.only_tactics adds detail, and search.add_detail is false.")
    return chosen


def suited(
    state: SearchState, tactics: Mapping[str, Tactic], segment: int | None, faults: Sequence[int]
) -> list[str]:
    """The faults' kinds and the general tactics take turns. What was tried here goes last."""
    kinds = dict.fromkeys(state.questions[fault].kind for fault in faults)
    lists = [[name for name, tactic in tactics.items() if kind in tactic.kinds] for kind in kinds]
    lists.append([name for name, tactic in tactics.items() if not tactic.kinds])
    names = dict.fromkeys(name for turn in zip_longest(*lists) for name in turn if name)
    tried = Counter(
        (edit.tactic, bool(candidate.rejection))
        for candidate in state.candidates
        for edit in candidate.edits
        if edit.segment in (segment, None)
    )
    return sorted(names or tactics, key=lambda name: (tried[name, False], tried[name, True]))
