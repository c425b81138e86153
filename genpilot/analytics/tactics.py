"""The playbook as a table: which tactic fixes which kind of fault on this generator."""

import pyarrow as pa

from genpilot.io.playbooks import PLAYBOOK, read_playbook
from genpilot.io.storage import Folder
from genpilot.io.tables import FLOAT, INT, TEXT
from genpilot.records import INHERITED

SCHEMA = pa.schema(
    {"kind": TEXT, "tactic": TEXT, "tries": INT}
    | dict.fromkeys(("effect", "low", "high"), FLOAT)
    | {"verdict": TEXT}
)


def tactics_table(folder: Folder) -> pa.Table:
    """The pairs that were tried, each kind's best first. Effects are logits, with 95% intervals."""
    playbook = read_playbook(folder, PLAYBOOK)
    rows = []
    for kind, chapter in playbook.kinds.items() if playbook else ():
        for tactic, effect in sorted(chapter.effects.items(), key=lambda pair: -pair[1].mean):
            low, high = effect.interval
            verdict = "helps" if low > 0 else "hurts" if high < 0 else "unclear"
            if effect.tries and tactic != INHERITED:
                rows.append((kind, tactic, effect.tries, effect.mean, low, high, verdict))
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)
