"""What a playbook has to tell an agent that sees no image."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any

from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import SearchSettings
from genpilot.search.decision.belief import CAUTION
from genpilot.search.proposal.tactics import tactics_of

EXAMPLES = 8


def advice_of(options: SearchSettings) -> dict[str, Any]:
    """For the role `rewrite`: each kind's best tactic if it helps, and real repairs."""
    if not isinstance(playbook := options.playbook, Playbook):
        return {}
    known, kinds = tactics_of(options), defaultdict(list)
    for kind, chapter in playbook.kinds.items():
        # As in the search, a part of its doubt is held against a tactic that looks good.
        tried = {name: own for name, own in chapter.effects.items() if name in known and own.tries}
        sure = {name: own.mean - CAUTION * own.error for name, own in tried.items()}
        helping = [name for name, low in sure.items() if low > 0 and known[name].instruction]
        if helping:
            kinds[max(helping, key=sure.__getitem__)].append(kind)
    turns = zip_longest(*(chapter.repairs for chapter in playbook.kinds.values()))
    repairs = {repair.before: repair for turn in turns for repair in turn if repair}
    return {
        "advice": [(own, known[name].instruction) for name, own in kinds.items()],
        "repairs": list(repairs.values())[:EXAMPLES],
    }
