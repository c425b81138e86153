"""DuckDB over an output folder's tables, in bounded memory and without the network."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds

from genpilot.io.shards import committed
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES, Table

Database = duckdb.DuckDBPyConnection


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
            except (duckdb.IOException, duckdb.InvalidInputException) as error:
                raise OSError(str(error).partition("\n")[0]) from error


def dataset(folder: Folder, paths: Sequence[str], schema: pa.Schema | None = None) -> ds.Dataset:
    """Exactly these files. DuckDB's own reader would take a `[` or `*` in a path for a glob."""
    files = [folder.path(path) for path in paths]
    return ds.FileSystemDataset.from_paths(
        files,
        schema=schema or ds.dataset(files[:1], filesystem=folder.fs, format="parquet").schema,
        format=ds.ParquetFileFormat(),
        filesystem=ds.dataset([], filesystem=folder.fs, format="parquet").filesystem,
    )


def attach(database: Database, folder: Folder, tables: Mapping[str, Table] = TABLES) -> list[str]:
    """Make each table a view of the shards committed at this moment, and return their names."""
    shards = committed(folder)
    for name, table in tables.items():
        paths = [f"{name}/{shard}.parquet" for shard in shards]
        database.register(name, dataset(folder, paths, table.schema))
    return shards
