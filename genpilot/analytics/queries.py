"""Open an output folder for the queries in `sql/`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from genpilot.io.database import Database, attach, connect, dataset
from genpilot.io.manifest import read_manifest
from genpilot.io.snapshot import require_snapshot
from genpilot.io.storage import SNAPSHOT, Folder


def sql(name: str) -> str:
    return (Path(__file__).with_name("sql") / f"{name}.sql").read_text("utf-8")


def records(database: Database, query: str, **parameters: object) -> list[dict[str, Any]]:
    table: pa.Table = database.sql(query, params=parameters or None).to_arrow_table()
    return list(table.to_pylist())


@contextmanager
def open_run(folder: Folder) -> Iterator[Database]:
    """A database with a view for each table, `catalog` for the snapshot, and `outcomes`."""
    read_manifest(folder)  # It refuses a format that is newer than this release.
    require_snapshot(folder)
    with connect() as database:
        attach(database, folder)
        database.register("catalog", dataset(folder, [SNAPSHOT]))
        database.execute(sql("outcomes"))
        yield database
