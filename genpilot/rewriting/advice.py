"""What a playbook has to tell an agent that sees no image."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any

from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import SearchSettings
from genpilot.search.arms import tactics_of

EXAMPLES = 8


def advice_of(options: SearchSettings) -> dict[str, Any]:
    """For the role `rewrite`: the winning instruction, tactics shown to help, and real repairs."""
    if not isinstance(playbook := options.playbook, Playbook):
        return {}
    known, best, kinds = tactics_of(options), dict[str, str](), defaultdict(list)
    for own in playbook.comparisons:  # Each kind's best comes first.
        instruction = own.arm in known and known[own.arm].instruction
        if own.kind and own.verdict == "helps" and instruction:
            best.setdefault(own.kind, instruction)
    for kind, instruction in best.items():
        kinds[instruction].append(kind)
    turns = zip_longest(*playbook.repairs.values())
    repairs = {repair.before: repair for turn in turns for repair in turn if repair}
    values = {
        "advice": [(own, instruction) for instruction, own in kinds.items()],
        "repairs": list(repairs.values())[:EXAMPLES],
    }
    return values | (
        {"instruction": playbook.instruction_text} if playbook.instruction_text else {}
    )


def is_shown_to_help(playbook: Playbook) -> bool:
    useful = (own for own in playbook.comparisons if own.verdict == "helps")
    return any(own.stage == "tactic" or own.arm == playbook.instruction for own in useful)
