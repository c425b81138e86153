"""Choose tactics: by the kind of fault, and then in turn or by the playbook."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle, zip_longest
from random import Random

from genpilot.agents.roles import TACTICS
from genpilot.configs.settings import SearchSettings, Tactic
from genpilot.ports import UsageError
from genpilot.records import Kind, Repair, SearchState
from genpilot.search.context import Search
from genpilot.search.seeds import derive

# A tactic for each draft that is to repair a segment's faults, without end.
Chooser = Callable[[Search, Mapping[str, Tactic], int | None, Sequence[int]], Iterator[str]]

EXPLORING = 0.1  # The share of drafts whose tactic is left to chance, whatever the playbook says.
# Logits that a tactic gives up for each use on a prompt, since its drafts are alike.
STALE = 0.25
SHOWN_REPAIRS = 2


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


def _suited(state: SearchState, tactics: Mapping[str, Tactic], faults: Sequence[int]) -> list[str]:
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
    names, tried = _suited(search.state, tactics, faults), _tried(search.state, segment)
    return cycle(sorted(names, key=lambda name: (tried[name, False], tried[name, True])))


def by_playbook(
    search: Search, tactics: Mapping[str, Tactic], segment: int | None, faults: Sequence[int]
) -> Iterator[str]:
    """The tactic that looks best, and then the best under one draw of the effects (Thompson)."""
    state = search.state
    random = Random(derive(search.settings.seed, state.key, len(state.candidates), segment))
    names, tried = _suited(state, tactics, faults), _tried(state, segment)
    uses = {name: tried[name, False] + tried[name, True] for name in names}
    # A logit is worth most to a question that fails often, and counts for those that pass too.
    weights: Counter[Kind] = Counter()
    for question, p_yes in zip(state.questions, state.means(state.best.id), strict=True):
        if segment in (None, question.segment):
            weights[question.kind] += round(100 * min(0.55, 1.05 - p_yes))

    def promise(name: str, daring: bool = True) -> float:
        effects = ((search.playbook.kinds[kind].effect(name), n) for kind, n in weights.items())
        drawn = sum(n * random.gauss(effect.mean, effect.error * daring) for effect, n in effects)
        return drawn / weights.total() - STALE * uses[name]

    name = max(names, key=lambda name: promise(name, daring=False))
    while True:
        uses[name] += 1
        yield name
        name = random.choice(names) if random.random() < EXPLORING else max(names, key=promise)


def like_repairs(search: Search, faults: Sequence[int], tactic: str) -> list[Repair]:
    """The playbook's repairs of the faults' kinds, those by the same tactic first."""
    kinds = dict.fromkeys(search.state.questions[fault].kind for fault in faults)
    repairs = [repair for kind in kinds for repair in search.playbook.kinds[kind].repairs]
    return sorted(repairs, key=lambda repair: repair.tactic != tactic)[:SHOWN_REPAIRS]
