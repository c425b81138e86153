"""`catalog.parquet`: the user's rows and columns as they came, with ours added."""

from collections.abc import Sequence
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.io.database import Database
from genpilot.io.snapshot import SNAPSHOT
from genpilot.io.storage import Folder
from genpilot.ports import JobError

CATALOG = "catalog.parquet"
ADDED = pa.schema(
    {
        "optimized_prompt": pa.string(),
        "status": pa.string(),
        "score_before": pa.float64(),
        "score_after": pa.float64(),
    }
)
BATCH = 8_192


def added_names(theirs: Sequence[str]) -> list[str]:
    """Our columns' names. One that the user has already, in any letter case, gets a prefix."""
    taken, names = {name.casefold() for name in theirs}, []
    for name in ADDED.names:
        while name in taken:
            name = f"genpilot_{name}"
        names.append(name)
    return names


def write_catalog(database: Database, folder: Folder, file: IO[bytes]) -> None:
    # The user's columns go round DuckDB, which would change some of their types and names.
    snapshot = pq.ParquetFile(folder.path(SNAPSHOT), filesystem=folder.fs, pre_buffer=False)
    theirs = list(snapshot.schema_arrow.field("columns").type)
    names = added_names([field.name for field in theirs])
    schema = pa.schema([*theirs, *map(pa.Field.with_name, ADDED, names)])
    database.execute(f"SELECT key, {', '.join(ADDED.names)} FROM outcomes ORDER BY row")
    with snapshot, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in snapshot.iter_batches(BATCH, columns=["key", "columns"]):
            keys, *ours = zip(*database.fetchmany(len(batch)), strict=True)
            if list(keys) != batch["key"].to_pylist():
                raise JobError("Another launch replaced the catalog. Run 'genpilot report' again.")
            writer.write_batch(pa.record_batch([*batch["columns"].flatten(), *ours], schema=schema))
    database.abort()
