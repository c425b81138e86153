"""Read a user's catalog of prompts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.configs.settings import locate
from genpilot.ports import UsageError

PROMPT_COLUMNS = ("prompt", "text", "caption")


@dataclass(frozen=True)
class Catalog:
    """`batches` streams the rows in order, with all of the user's columns as they are."""

    schema: pa.Schema
    prompt_column: str
    batches: Callable[[], Iterator[pa.RecordBatch]]


def open_catalog(url: str, prompt_column: str | None = None) -> Catalog:
    """Raises `UsageError` if the catalog cannot be read or has no clear prompt column."""
    fs, path = fsspec.core.url_to_fs(locate(url))
    if not fs.isfile(path):
        raise UsageError(f"The catalog {url} does not exist.")
    file = pq.ParquetFile(path, filesystem=fs)
    schema = file.schema_arrow
    found = [
        n
        for n in schema.names
        if n == prompt_column or (not prompt_column and n.casefold() in PROMPT_COLUMNS)
    ]
    if len(found) != 1:
        raise UsageError(
            f"{url} has no clear prompt column. Its columns are: {', '.join(schema.names)}. "
            "Name one with --prompt-column."
        )
    return Catalog(schema, found[0], lambda: file.iter_batches(8_192))
