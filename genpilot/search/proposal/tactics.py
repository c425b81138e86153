"""Plan a repair: which parts of a text to reword, and by which tactics."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle, zip_longest
from statistics import fmean
from typing import NamedTuple

from genpilot.configs.settings import Tactic
from genpilot.records import Candidate, Repair, SearchState
from genpilot.search.context import Search
from genpilot.search.proposal.merging import by_segment


class Rewording(NamedTuple):
    """Of one segment, or if that is None, of the whole text."""

    segment: int | None
    tactic: str


Plan = tuple[Rewording, ...]  # What one draft does.
# A tactic for each draft that is to repair a segment's faults, without end.
Chooser = Callable[[Search, Mapping[str, Tactic], int | None, Sequence[int]], Iterator[str]]

# Logits that a tactic gives up for each use on a prompt, since its drafts are alike.
STALE = 0.25
SHOWN_REPAIRS = 2


def plans_for(
    search: Search, parent: Candidate, faults: Sequence[int], choose: Chooser
) -> Iterator[Plan]:
    """A draft rewrites the whole text, or else each faulty segment by its own tactic."""
    tactics = search.parts.refiner.tactics
    partial = {name: tactic for name, tactic in tactics.items() if not tactic.whole}
    (worst, own), *others = by_segment(search.state, parent, faults).items()
    turns = {segment: choose(search, partial, segment, its) for segment, its in others}
    for name in choose(search, tactics, worst, own):
        if name in partial:
            yield Rewording(worst, name), *(Rewording(s, next(names)) for s, names in turns.items())
        else:
            yield (Rewording(None, name),)


def suited(state: SearchState, tactics: Mapping[str, Tactic], faults: Sequence[int]) -> list[str]:
    """The faults' kinds and the general tactics take turns."""
    kinds = dict.fromkeys(state.questions[fault].kind for fault in faults)
    lists = [[name for name, tactic in tactics.items() if kind in tactic.kinds] for kind in kinds]
    lists.append([name for name, tactic in tactics.items() if not tactic.kinds])
    names = dict.fromkeys(name for turn in zip_longest(*lists) for name in turn if name)
    return list(names or tactics)


def _tried(state: SearchState, segment: int | None) -> Counter[tuple[str, bool]]:
    """By tactic, and by whether the guard refused the text."""
    return Counter(
        (edit.tactic, bool(candidate.rejection))
        for candidate in state.candidates
        for edit in candidate.edits
        if edit.segment in (segment, None)
    )


def in_turn(
    search: Search, tactics: Mapping[str, Tactic], segment: int | None, faults: Sequence[int]
) -> Iterator[str]:
    """What was tried here goes last."""
    names, tried = suited(search.state, tactics, faults), _tried(search.state, segment)
    return cycle(sorted(names, key=lambda name: (tried[name, False], tried[name, True])))


def by_playbook(
    search: Search, tactics: Mapping[str, Tactic], segment: int | None, faults: Sequence[int]
) -> Iterator[str]:
    """Those that the pilot found best for these kinds of fault go first."""
    state, tried = search.state, _tried(search.state, segment)

    def promise(name: str) -> float:
        kinds = (state.questions[fault].kind for fault in faults)
        effect = fmean(search.prior.effect(name, kind).mean for kind in kinds)
        return effect - STALE * (tried[name, False] + tried[name, True])

    return cycle(sorted(suited(state, tactics, faults), key=promise, reverse=True))


def like_repairs(search: Search, faults: Sequence[int], tactic: str) -> list[Repair]:
    """The playbook's repairs of the faults' kinds, those by the same tactic first."""
    kinds = dict.fromkeys(search.state.questions[fault].kind for fault in faults)
    known = search.prior.playbook.repairs
    repairs = [repair for kind in kinds for repair in known.get(kind, ())]
    return sorted(repairs, key=lambda repair: repair.tactic != tactic)[:SHOWN_REPAIRS]
