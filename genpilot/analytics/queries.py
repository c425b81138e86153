"""Open an output folder for the queries in `sql/`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from genpilot.io.database import MEMORY, Database, connect, fill, load, load_snapshot
from genpilot.io.decisions import SCHEMA, DecisionLog
from genpilot.io.manifest import read_manifest
from genpilot.io.shards import committed
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES

BULKY = {
    "segments",
    "questions",
    "caption",
    "findings",
    "text",
    "explanation",
    "answers",
    "edits",
    "keep",
    "reason",
    "row_settings",
    "usage",
}


def queries_beside(module: str) -> Callable[[str], str]:
    """Reads the queries in the folder `sql/` beside a module's file, by name."""
    return lambda name: (Path(module).with_name("sql") / f"{name}.sql").read_text("utf-8")


sql = queries_beside(__file__)


def records(database: Database, query: str, **parameters: object) -> list[dict[str, Any]]:
    table: pa.Table = database.sql(query, params=parameters or None).to_arrow_table()
    return list(table.to_pylist())


@contextmanager
def open_run(folder: Folder, *more: str, memory: str = MEMORY) -> Iterator[Database]:
    """The committed `results` and `failures`, `catalog`, `decisions`, and the views of `outcomes`.

    `more` names other tables, and those of the `BULKY` columns that are needed.
    """
    read_manifest(folder)  # It refuses a format that is newer than this release.
    with connect(memory) as database:
        load_snapshot(database, open_snapshot(folder))
        shards = committed(folder)
        for name in TABLES.keys() & {"results", "failures", *more}:
            fields = [f for f in TABLES[name].schema if f.name in more or f.name not in BULKY]
            load(database, name, folder, shards, pa.schema(fields))
        fill(database, "decisions", SCHEMA, [DecisionLog(folder).table()])
        database.execute(sql("outcomes"))
        yield database


def set_decisions(database: Database, decisions: pa.Table) -> None:
    database.register("standing", decisions)
    database.execute("BEGIN; DELETE FROM decisions; INSERT INTO decisions FROM standing; COMMIT")
