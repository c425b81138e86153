"""DuckDB over an output folder's tables, in bounded memory and without the network."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.io.shards import conformed, read_table
from genpilot.io.snapshot import OURS
from genpilot.io.storage import Folder

Database = duckdb.DuckDBPyConnection

FILES_AT_ONCE = 256


@contextmanager
def connect() -> Iterator[Database]:
    with tempfile.TemporaryDirectory() as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": "768MB",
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
    loaded = schema.append(pa.field("shard", pa.string()))

    def read(shard: str) -> pa.Table:
        table = read_table(folder, name, shard, schema)
        return table.append_column("shard", pa.repeat(shard, len(table)))

    with ThreadPoolExecutor(2 if folder.local else 32) as pool:
        chunks = (
            pa.concat_tables(pool.map(read, shards[start : start + FILES_AT_ONCE])).combine_chunks()
            for start in range(0, len(shards), FILES_AT_ONCE)
        )
        fill(database, name, loaded, chunks)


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
