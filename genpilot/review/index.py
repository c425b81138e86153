"""Every row of a folder, in a database that can be searched at once."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Literal, NamedTuple

import pyarrow as pa
from pydantic import BaseModel, Field

from genpilot.analytics.queries import open_run, records, set_decisions
from genpilot.io.catalog import batch_rows
from genpilot.io.catalog.values import as_json
from genpilot.io.database import Database, fill
from genpilot.io.shards import committed
from genpilot.io.snapshot import open_snapshot, their_columns
from genpilot.io.storage import SNAPSHOT, Folder
from genpilot.io.tables import INT, TEXT, Row
from genpilot.review import sql

PAGE = 20
CELL = 2_000  # So many characters of the user's own cells are shown and searched.
MEMORY = "4GB"  # What is spilled to disk is too slow to search.


class Query(BaseModel, frozen=True):
    """`start` is the row that leads the page, so deciding on others does not move it."""

    q: str = Field(default="", max_length=1_000)
    status: str = ""
    decision: str = ""
    pattern: str = ""
    column: str = ""
    value: str = ""
    order: Literal["doubt", "row"] = "doubt"
    start: int = Field(default=0, ge=0, lt=2**62)


class Page(NamedTuple):
    """`before` of the `total` matches come earlier. Rows count from 1 here, as on the page."""

    rows: list[Row]
    total: int
    before: int
    previous: int | None
    next: int | None


def version_of(folder: Folder) -> object:
    """It changes when a launch brings another catalog, or a shard is committed."""
    return folder.fs.ukey(folder.path(SNAPSHOT)), len(committed(folder))


class Index:
    """Any thread may use it, each through a `cursor` of its own."""

    def __init__(self, folder: Folder) -> None:
        self.version, self._stack = version_of(folder), ExitStack()
        database = self._database = self._stack.enter_context(
            open_run(folder, "errors", memory=MEMORY)
        )
        theirs, prompt = their_columns(folder)
        self.columns = [f.name for f in theirs if f.name != prompt and not _has_bytes(f.type)]
        with open_snapshot(folder) as snapshot:
            batches = snapshot.iter_batches(batch_rows(snapshot), columns=["row", "columns"])
            schema = pa.schema({"row": INT, "cells": pa.list_(TEXT)})
            fill(database, "theirs", schema, map(self._cells, batches))
        self.patterns = [
            p for (p,) in _all(database, "SELECT DISTINCT pattern FROM errors ORDER BY 1")
        ]
        database.execute(sql("rows"))
        self.statuses = dict(
            _all(database, "SELECT status, count(*) FROM rows GROUP BY status ORDER BY min(doubt)")
        )

    def close(self) -> None:
        self._stack.close()

    def cursor(self) -> Database:
        return self._database.cursor()

    def set_decisions(self, decisions: pa.Table) -> None:
        with self.cursor() as database:
            set_decisions(database, decisions)

    def page(self, query: Query) -> Page:
        tests = dict(self._tests(query))
        where = " AND ".join(["true", *tests])
        values = [value for own in tests.values() for value in own]
        with self.cursor() as database:
            database.execute(
                f"CREATE TEMP TABLE found AS SELECT row, {query.order} AS place "
                f"FROM rows WHERE {where}",
                values,
            )
            start = f"SELECT coalesce(min({query.order}), 0) FROM rows WHERE row = ?"
            ((place,),) = _all(database, start, query.start - 1)
            ((total, before),) = _all(
                database, "SELECT count(*), count(*) FILTER (place < ?) FROM found", place
            )
            later, earlier = (
                [row + 1 for (row,) in _all(database, f"SELECT row FROM found WHERE {side}", place)]
                for side in (
                    f"place >= ? ORDER BY place LIMIT {PAGE + 1}",
                    f"place < ? ORDER BY place DESC LIMIT {PAGE}",
                )
            )
        ends = (next(iter(rows), None) for rows in (earlier[-1:], later[PAGE:]))
        return Page(self.rows(later[:PAGE]), total, before, *ends)

    def rows(self, numbers: list[int]) -> list[Row]:
        with self.cursor() as database:
            found = records(database, sql("shown"), rows=[number - 1 for number in numbers])
        for row in found:
            row["cells"] = dict(zip(self.columns, row["cells"], strict=True))
        return sorted(found, key=lambda row: numbers.index(row["number"]))

    def find(self, key: str) -> Row | None:
        with self.cursor() as database:
            found = _all(database, "SELECT row + 1 FROM rows WHERE key = ? LIMIT 1", key)
        return next(iter(self.rows([number for (number,) in found])), None)

    def _tests(self, query: Query) -> Iterator[tuple[str, list[Any]]]:
        """What the user typed reaches the database only as values."""
        if words := query.q.split():
            every = " AND ".join(["contains(words, lower(?))"] * len(words))
            edits = "SELECT key FROM (SELECT key, lower(text) AS words FROM decisions)"
            search = (
                f"row IN (SELECT row FROM words WHERE {every}) OR key IN ({edits} WHERE {every})"
            )
            yield f"({search})", words * 2
        if query.status:
            yield "status = ?", [query.status]
        if query.pattern:
            yield "list_contains(patterns, ?)", [query.pattern]
        if query.decision == "none":
            yield "key IS NOT NULL AND key NOT IN (SELECT key FROM decisions)", []
        elif query.decision:
            yield (
                "key IN (SELECT key FROM decisions WHERE ? IN (decision, 'any'))",
                [query.decision],
            )
        if query.column in self.columns:
            place = self.columns.index(query.column) + 1
            yield f"row IN (SELECT row FROM theirs WHERE cells[{place}] = ?)", [query.value]

    def _cells(self, batch: pa.RecordBatch) -> pa.Table:
        columns = [batch["columns"].field(name).to_pylist() for name in self.columns]
        cells = [list(map(_text, row)) for row in zip(*columns, strict=True)] or [[]] * len(batch)
        return pa.table({"row": batch["row"], "cells": pa.array(cells, pa.list_(TEXT))})


def _all(database: Database, query: str, *values: object) -> list[Any]:
    return database.execute(query, values).fetchall()


def _has_bytes(kind: pa.DataType) -> bool:
    inner = (kind.field(n).type for n in range(kind.num_fields))
    return kind in (pa.binary(), pa.large_binary()) or any(map(_has_bytes, inner))


def _text(value: object) -> str:
    if isinstance(value, dict | list):
        value = as_json(value)
    return "" if value is None else str(value)[:CELL]
