"""DuckDB over an output folder's tables, in bounded memory and without the network."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.io.packs import SHARD, read_shards
from genpilot.io.shards import conformed
from genpilot.io.snapshot import OURS
from genpilot.io.storage import Folder

Database = duckdb.DuckDBPyConnection

MEMORY = "768MB"  # Beyond it, tables spill to disk.


@contextmanager
def connect(memory: str = MEMORY) -> Iterator[Database]:
    with tempfile.TemporaryDirectory() as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": memory,
            "threads": 2,
            "temp_directory": spill,
        }
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false")
            try:
                yield database
            except duckdb.IOException as error:
                raise OSError(str(error).partition("\n")[0]) from error


def load(
    database: Database,
    name: str,
    folder: Folder,
    shards: Sequence[str],
    schema: pa.Schema,
) -> None:
    """Copy the `schema`'s columns of a table's shards into a table, with the column `shard`.

    Each file is fetched once, however many queries follow, and what does not fit in memory
    spills to disk. A view over thousands of files would hold all their metadata.
    """
    fill(database, name, schema.append(SHARD), read_shards(folder, name, shards, schema))


def load_snapshot(database: Database, snapshot: pq.ParquetFile, schema: pa.Schema = OURS) -> None:
    """Copy some columns of a catalog's snapshot into the table `catalog`, and close the file."""
    with snapshot:
        batches = snapshot.iter_batches(columns=schema.names)
        fill(database, "catalog", schema, (conformed(pa.table(b), schema) for b in batches))


def fill(database: Database, name: str, schema: pa.Schema, chunks: Iterable[pa.Table]) -> None:
    database.register("chunk", schema.empty_table())
    database.execute(f"CREATE TABLE {name} AS FROM chunk")
    for chunk in chunks:
        database.register("chunk", chunk)
        database.execute(f"INSERT INTO {name} FROM chunk")
    database.unregister("chunk")
