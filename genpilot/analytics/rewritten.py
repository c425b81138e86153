"""`catalog.parquet`: the user's rows and columns as they came, with ours added."""

from collections.abc import Collection, Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.analytics.queries import sql
from genpilot.io.catalog import batch_rows
from genpilot.io.database import Database
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder
from genpilot.ports import JobError

CATALOG = "catalog.parquet"
ADDED = ("optimized_prompt", "status", "score_before", "score_after")
EXTRAS = ("reason", "faults", "evidence", "decision", "evaluation")  # Each is in `sql/added/`.


def added_name(name: str, theirs: Sequence[str]) -> str:
    """One of our columns. If the user has its name, in any letter case, ours gets a prefix."""
    taken = {name.casefold() for name in theirs}
    while name in taken:
        name = f"genpilot_{name}"
    return name


def rewritten(
    database: Database, folder: Folder, extras: Collection[str] = ()
) -> pa.RecordBatchReader:
    """The catalog's rows in order. The database must run nothing else until they are read.

    A folder that has decisions always shows them.
    """
    reviewed = ["decision"] * len(database.sql("FROM decisions LIMIT 1").fetchall())
    chosen = [name for name in EXTRAS if name in (*extras, *reviewed)]
    more = "".join(f", added_{name}.* EXCLUDE (row)" for name in chosen)
    joins = "".join(f" LEFT JOIN ({sql(f'added/{n}')}) AS added_{n} USING (row)" for n in chosen)
    query = f"SELECT shipped.key, {', '.join(ADDED)}{more} FROM shipped{joins} ORDER BY row"
    _, *ours = database.sql(f"{query} LIMIT 0").to_arrow_table().schema
    # The user's columns go round DuckDB, which would change some of their types and names.
    snapshot = open_snapshot(folder)
    theirs = pa.schema(snapshot.schema_arrow.field("columns").type)
    schema = pa.schema([*theirs, *(f.with_name(added_name(f.name, theirs.names)) for f in ours)])

    def batches() -> Iterator[pa.RecordBatch]:
        database.execute(query)
        with snapshot:
            for batch in snapshot.iter_batches(batch_rows(snapshot), columns=["key", "columns"]):
                rows = database.fetchmany(len(batch))
                if [key for key, *_ in rows] != batch["key"].to_pylist():
                    raise JobError("Another launch replaced the catalog. Try this again.")
                _, *added = zip(*rows, strict=True)
                yield pa.record_batch([*batch["columns"].flatten(), *added], schema=schema)
        database.abort()

    return pa.RecordBatchReader.from_batches(schema, batches())


def write_catalog(database: Database, folder: Folder) -> None:
    def write(file: IO[bytes]) -> None:
        reader = rewritten(database, folder)
        with pq.ParquetWriter(file, reader.schema, compression="zstd") as writer:
            for batch in reader:
                writer.write_batch(batch)

    folder.replace(CATALOG, write)
