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
    tried = [
        (kind, tactic, effect)
        for kind, chapter in (playbook.kinds.items() if playbook else ())
        for tactic, effect in sorted(chapter.effects.items(), key=lambda pair: -pair[1].mean)
        if effect.tries and tactic != INHERITED
    ]
    if not tried:
        return SCHEMA.empty_table()
    from scipy.stats import false_discovery_control, norm  # It takes a second to import.

    # Of dozens of intervals, one or two would exclude zero by chance.
    p_values = [2 * norm.sf(abs(effect.mean) / effect.error) for *_, effect in tried]
    rows, adjusted = [], false_discovery_control(p_values)
    for (kind, tactic, effect), p_value in zip(tried, adjusted, strict=True):
        verdict = "unclear" if p_value > 0.05 else "helps" if effect.mean > 0 else "hurts"
        rows.append((kind, tactic, effect.tries, effect.mean, *effect.interval, verdict))
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)
