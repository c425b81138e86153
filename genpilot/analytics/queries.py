"""Open an output folder for the queries in `sql/`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from genpilot.io.database import Database, attach, connect, dataset
from genpilot.io.manifest import read_manifest
from genpilot.io.snapshot import SNAPSHOT
from genpilot.io.storage import Folder
from genpilot.ports import UsageError


def sql(name: str) -> str:
    return (Path(__file__).with_name("sql") / f"{name}.sql").read_text("utf-8")


@contextmanager
def open_run(folder: Folder) -> Iterator[Database]:
    """A database with a view for each table, `catalog` for the snapshot, and `outcomes`."""
    read_manifest(folder)  # It refuses a format that is newer than this release.
    if not folder.exists(SNAPSHOT):
        raise UsageError(f"{folder.url} is not an output folder of 'genpilot run'.")
    with connect() as database:
        attach(database, folder)
        database.register("catalog", dataset(folder, [SNAPSHOT]))
        database.execute(sql("outcomes"))
        yield database
