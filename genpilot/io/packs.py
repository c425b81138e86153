"""`_packs/`: copies of many committed shards in one file, since opening a file is what takes time.

A committed shard never changes, so neither does a pack. They can be deleted at any time.
"""

import json
import uuid
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.io.shards import committed, conformed, read_table
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES

PACKS = "_packs"
PACKED = ("results", "failures", "errors", "candidates")  # What the queries read whole.
SIZE = 256  # Shards.
SHARD = pa.field("shard", pa.string())


def read_shards(
    folder: Folder, table: str, shards: Sequence[str], schema: pa.Schema
) -> Iterator[pa.Table]:
    """The schema's columns of a table's shards, hundreds at a time, with the column `shard`."""
    packs, loose = _cover(folder, table, shards)
    for path in packs:
        with pq.ParquetFile(path, filesystem=folder.fs) as file:
            yield conformed(file.read([*schema.names, SHARD.name]), schema.append(SHARD))
    for start in range(0, len(loose), SIZE):
        yield _joined(folder, table, loose[start : start + SIZE], schema)


def pack(folder: Folder) -> None:
    shards = committed(folder)
    for table in PACKED:
        _, loose = _cover(folder, table, shards)
        for end in range(SIZE, len(loose) + 1, SIZE):
            rows = _joined(folder, table, own := loose[end - SIZE : end], TABLES[table].schema)
            rows = rows.replace_schema_metadata({"shards": json.dumps(own)})
            write = partial(pq.write_table, rows, compression="zstd")
            folder.create(f"{PACKS}/{table}/{uuid.uuid4().hex}.parquet", write)


def _cover(folder: Folder, table: str, shards: Sequence[str]) -> tuple[list[str], list[str]]:
    """The packs that hold only these shards and none twice, and the shards that they leave."""
    packs, loose = [], set(shards if folder.exists(table) else ())
    for name in folder.names(f"{PACKS}/{table}", ".parquet"):
        path = folder.path(f"{PACKS}/{table}/{name}.parquet")
        held = json.loads(pq.read_schema(path, filesystem=folder.fs).metadata[b"shards"])
        if loose.issuperset(held):
            packs.append(path)
            loose.difference_update(held)
    return packs, sorted(loose)


def _joined(folder: Folder, table: str, shards: Sequence[str], schema: pa.Schema) -> pa.Table:
    def read(shard: str) -> pa.Table:
        rows = read_table(folder, table, shard, schema)
        return rows.append_column(SHARD, pa.repeat(shard, len(rows)))

    with folder.readers() as pool:
        return pa.concat_tables(pool.map(read, shards)).combine_chunks()
