"""`catalog.parquet`: the user's rows and columns as they came, with ours added."""

from collections.abc import Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.io.catalog import batch_rows
from genpilot.io.database import Database
from genpilot.io.snapshot import open_snapshot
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


def added_names(theirs: Sequence[str]) -> list[str]:
    """Our columns' names. One that the user has already, in any letter case, gets a prefix."""
    taken, names = {name.casefold() for name in theirs}, []
    for name in ADDED.names:
        while name in taken:
            name = f"genpilot_{name}"
        names.append(name)
    return names


def rewritten(database: Database, folder: Folder) -> pa.RecordBatchReader:
    """The catalog's rows in order. The database must run nothing else until they are read."""
    # The user's columns go round DuckDB, which would change some of their types and names.
    snapshot = open_snapshot(folder)
    theirs = list(snapshot.schema_arrow.field("columns").type)
    names = added_names([field.name for field in theirs])
    schema = pa.schema([*theirs, *map(pa.Field.with_name, ADDED, names)])

    def batches() -> Iterator[pa.RecordBatch]:
        database.execute(f"SELECT key, {', '.join(ADDED.names)} FROM outcomes ORDER BY row")
        with snapshot:
            for batch in snapshot.iter_batches(batch_rows(snapshot), columns=["key", "columns"]):
                rows = database.fetchmany(len(batch))
                if [key for key, *_ in rows] != batch["key"].to_pylist():
                    raise JobError("Another launch replaced the catalog. Try this again.")
                _, *ours = zip(*rows, strict=True)
                yield pa.record_batch([*batch["columns"].flatten(), *ours], schema=schema)
        database.abort()

    return pa.RecordBatchReader.from_batches(schema, batches())


def write_catalog(database: Database, folder: Folder, file: IO[bytes]) -> None:
    reader = rewritten(database, folder)
    with pq.ParquetWriter(file, reader.schema, compression="zstd") as writer:
        for batch in reader:
            writer.write_batch(batch)
