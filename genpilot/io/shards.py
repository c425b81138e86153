"""A shard's life: frozen by a plan, read by a worker, and committed as one file in each table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from genpilot.io.journal import JOURNAL, PromptJournal
from genpilot.io.storage import Folder
from genpilot.io.tables import COMMIT, TABLES, Row, Table
from genpilot.records import Item, Work

SHARDS = "_shards"
ITEMS = pa.schema(dict.fromkeys(Item._fields, pa.string()))
GROUP_BYTES = 2**23  # Of images in a row group, which is what a writer or a reader holds.


@dataclass(frozen=True)
class Shard:
    name: str
    items: tuple[Item, ...]
    records: tuple[Work, ...] = ()  # Its finished ones, if its job keeps no journal.


def write_shard(folder: Folder, name: str, rows: Sequence[Sequence[str | None]]) -> None:
    """Each row has the columns of `ITEMS`."""
    table = pa.table(list(zip(*rows, strict=True)), schema=ITEMS)
    folder.create(f"{SHARDS}/{name}.parquet", partial(pq.write_table, table))


def read_shard(folder: Folder, name: str) -> Shard:
    rows = read_table(folder, SHARDS, name, ITEMS).to_pylist()
    return Shard(name, tuple(Item(**row) for row in rows))


def read_table(folder: Folder, table: str, shard: str, schema: pa.Schema | None = None) -> pa.Table:
    """With a schema, its columns alone. What the file's format version lacks is null."""
    path = f"{table}/{shard}.parquet"
    try:
        file = pq.ParquetFile(pa.BufferReader(folder.read(path)))
        found = file.read(schema and schema.names, use_threads=False)
    except pa.ArrowInvalid as error:
        raise OSError(f"{path} is damaged: {error}") from None
    return conformed(found, schema) if schema else found


def rows_by_key(
    folder: Folder, table: str, places: Mapping[str, str], **among: Sequence[str]
) -> Iterator[Row]:
    """A run's table's rows for some keys, given each key's shard, and with columns `among` values.

    Only the row groups that hold such a row are read. A job that draws nothing lacks some tables.
    """
    blank, wanted = dict.fromkeys(TABLES[table].columns), {"key": list(places), **among}

    def chosen(rows: pa.Table) -> pa.Array:
        masks = (pc.is_in(rows[name], pa.array(own, pa.string())) for name, own in wanted.items())
        return reduce(pc.and_, masks)

    for shard in sorted(set(places.values())) if folder.exists(table) else ():
        with folder.fs.open(folder.path(f"{table}/{shard}.parquet")) as file:
            parquet = pq.ParquetFile(file)
            for group in range(groups := parquet.num_row_groups):
                read = partial(parquet.read_row_group, group, use_threads=False)
                if groups == 1 or pc.any(chosen(read(list(wanted)))).as_py():
                    rows = read()
                    yield from (blank | row for row in rows.filter(chosen(rows)).to_pylist())


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    for name in set(schema.names).difference(table.column_names):
        table = table.append_column(name, pa.nulls(len(table)))
    return table.select(schema.names).cast(schema)


def is_committed(folder: Folder, name: str) -> bool:
    return folder.exists(f"{COMMIT}/{name}.parquet")


def committed(folder: Folder) -> list[str]:
    return folder.names(COMMIT, ".parquet")


def commit(folder: Folder, shard: Shard, kind: type[Work], tables: Mapping[str, Table]) -> None:
    """Write the tables of a shard whose prompts are all finished, and delete its journal.

    The files are a function of the finished records alone, so attempts that race or repeat
    all write the same.
    """
    try:
        journals = {item.key: PromptJournal(folder, shard.name, item.key) for item in shard.items}
        works = shard.records or [journal.finished(kind) for journal in journals.values()]
        records = list(zip(journals, works, journals.values(), strict=True))
        for name in sorted(tables, key=lambda name: name == COMMIT):
            folder.create(f"{name}/{shard.name}.parquet", partial(_write, tables[name], records))
    except FileNotFoundError:
        if not is_committed(folder, shard.name):
            raise
    folder.remove(f"{JOURNAL}/{shard.name}")


def sweep(folder: Folder) -> None:
    """Delete what was left by attempts that were killed after their commit."""
    for name in set(folder.names(JOURNAL)).intersection(committed(folder)):
        folder.remove(f"{JOURNAL}/{name}")
    folder.clear_staging()


def _write(
    table: Table, records: Sequence[tuple[str, Work, PromptJournal]], file: IO[bytes]
) -> None:
    schema, rows, held = table.schema, list[Row](), 0
    # A PNG cannot be compressed further, and no two are alike.
    options = {"compression": "none", "use_dictionary": False} if "image" in table.columns else {}
    with pq.ParquetWriter(file, schema, **{"compression": "zstd"} | options) as writer:
        for key, work, journal in records:
            if table.of_failures != bool(work.failure):
                continue
            for row in table.rows(work, journal.png):
                rows.append(row | {"key": key})
                if options and (held := held + len(row["image"]["bytes"])) >= GROUP_BYTES:
                    writer.write_table(pa.Table.from_pylist(rows, schema))
                    rows, held = [], 0
        if rows:
            writer.write_table(pa.Table.from_pylist(rows, schema))
