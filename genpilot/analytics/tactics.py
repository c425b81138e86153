"""The pilot's measurements as a table: what each instruction and tactic did on this generator."""

import pyarrow as pa

from genpilot.configs.playbook import Playbook
from genpilot.io.tables import FLOAT, INT, TEXT

SCHEMA = pa.schema(
    {"stage": TEXT, "kind": TEXT, "tactic": TEXT, "tries": INT}
    | dict.fromkeys(("effect", "low", "high"), FLOAT)
    | {"verdict": TEXT}
)


def tactics_table(playbook: Playbook | None) -> pa.Table:
    """`tactic` may name an instruction. An effect is a difference in the share of right images."""
    rows = [
        own.model_dump() | {"tactic": own.arm, "tries": own.prompts, "effect": own.difference}
        for own in (playbook.comparisons if playbook else ())
    ]
    return pa.Table.from_pylist(rows, SCHEMA)
