"""`_catalog.parquet`: the latest launch's catalog, kept for the commands that come after it.

The user's columns lie inside one struct, `columns`, so none can clash with ours. A row without an
item has no key. `wanted` is false outside its `--limit` or `--sample`. `rewrite` is one that the
catalog brought with it, to be evaluated.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.io.catalog import Catalog
from genpilot.io.storage import SNAPSHOT, Folder
from genpilot.ports import UsageError
from genpilot.records import Item, key_of

OURS = pa.schema(
    {
        "row": pa.int64(),
        **dict.fromkeys((*Item._fields, "rewrite"), pa.string()),
        "wanted": pa.bool_(),
    }
)


class Entry(NamedTuple):
    key: str | None
    prompt: str | None
    details: str | None = None
    rewrite: str | None = None


class Listing(NamedTuple):
    """What a job is launched on: batches of rows in `schema`, each with its rows' entries."""

    schema: pa.Schema
    prompt_column: str
    batches: Iterable[tuple[pa.RecordBatch, Sequence[Entry]]]


def listing_of(catalog: Catalog, rewrite_column: str | None = None) -> Listing:
    def batches() -> Iterator[tuple[pa.RecordBatch, list[Entry]]]:
        start = 0
        for batch in catalog.batches():
            rewrites = (
                catalog.prompts(batch, rewrite_column) if rewrite_column else [None] * len(batch)
            )
            rows = zip(
                catalog.prompts(batch), catalog.settings(batch, start), rewrites, strict=True
            )
            yield (
                batch,
                [
                    Entry(*Item.of(text, own), rewrite if rewrite and rewrite.strip() else None)
                    if text and text.strip()
                    else Entry(None, text)
                    for text, own, rewrite in rows
                ],
            )
            start += len(batch)

    return Listing(catalog.schema, catalog.prompt_column, batches())


def open_snapshot(folder: Folder) -> pq.ParquetFile:
    if not folder.exists(SNAPSHOT):
        raise UsageError(f"{folder.url} is not an output folder of 'genpilot run'.")
    return pq.ParquetFile(folder.path(SNAPSHOT), filesystem=folder.fs, pre_buffer=False)


def their_columns(folder: Folder) -> tuple[pa.Schema, str]:
    """The user's columns, and the name of the one with the prompts."""
    with open_snapshot(folder) as snapshot:
        schema = snapshot.schema_arrow
    return pa.schema(schema.field("columns").type), schema.metadata[b"prompt_column"].decode()


class Selection(NamedTuple):
    """The rows that a launch takes: the first `limit`, those with one of these `keys`, or all."""

    limit: int | None = None
    keys: Collection[str] | None = None

    def wants(self, row: int, entry: Entry) -> bool:
        if self.keys is not None:
            return entry.key in self.keys
        return self.limit is None or row < self.limit


ALL = Selection()


def random_keys(listing: Listing, count: int, seed: int) -> set[str]:
    """So many of its prompts. With the same seed, a larger sample holds a smaller one."""
    keys = {entry.key for _, entries in listing.batches for entry in entries if entry.key}
    return set(heapq.nsmallest(count, keys, key=lambda key: key_of(f"{seed} {key}")))


def write_snapshot(listing: Listing, selection: Selection, path: Path) -> None:
    fields = [*OURS, pa.field("columns", pa.struct(listing.schema))]
    schema, start = pa.schema(fields, {"prompt_column": listing.prompt_column}), 0
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch, entries in (pair for pair in listing.batches if pair[1]):
            rows = range(start, start := start + len(batch))
            wanted = list(map(selection.wants, rows, entries))
            values = [rows, *zip(*entries, strict=True), wanted, batch.to_struct_array()]
            writer.write_batch(pa.record_batch(values, schema=schema))
