"""`_catalog.parquet`: the latest launch's catalog, kept for the commands that come after it.

The user's columns lie inside one struct, `columns`, so none can clash with `row`, `key` or
`prompt`. An empty prompt has no key. `wanted` is false past the launch's `--limit`.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.io.catalog import Catalog
from genpilot.io.storage import SNAPSHOT, Folder
from genpilot.ports import UsageError
from genpilot.records import key_of

OURS = pa.schema(
    {
        "row": pa.int64(),
        "key": pa.string(),
        "prompt": pa.string(),
        "row_settings": pa.string(),
        "wanted": pa.bool_(),
    }
)


def open_snapshot(folder: Folder) -> pq.ParquetFile:
    if not folder.exists(SNAPSHOT):
        raise UsageError(f"{folder.url} is not an output folder of 'genpilot run'.")
    return pq.ParquetFile(folder.path(SNAPSHOT), filesystem=folder.fs, pre_buffer=False)


def write_snapshot(catalog: Catalog, limit: int | None, path: Path) -> None:
    fields = [*OURS, pa.field("columns", pa.struct(catalog.schema))]
    schema = pa.schema(fields, {"prompt_column": catalog.prompt_column})
    start = 0
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in catalog.batches():
            prompts, settings = catalog.prompts(batch), catalog.settings(batch, start)
            rows = range(start, start := start + len(batch))
            values = [
                list(rows),
                [
                    key_of(text, own) if text and text.strip() else None
                    for text, own in zip(prompts, settings, strict=True)
                ],
                prompts,
                [own and own.stored for own in settings],
                [limit is None or row < limit for row in rows],
                batch.to_struct_array(),
            ]
            writer.write_batch(pa.record_batch(values, schema=schema))
