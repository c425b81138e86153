"""`_earlier/`: what a prompt's search starts with, from an older folder or a failed attempt."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

import pyarrow as pa

from genpilot.configs.playbook import Playbook
from genpilot.io.database import connect, fill
from genpilot.io.journal import JOURNAL, PromptJournal
from genpilot.io.manifest import read_manifest, require_manifest
from genpilot.io.plan import WRITERS
from genpilot.io.playbooks import CARRIED
from genpilot.io.shards import committed, read_table
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES, Row
from genpilot.ports import UsageError
from genpilot.records import ORIGINAL, Earlier, Kind, Question, SearchState

EARLIER = "_earlier"
ORIGIN = f"{EARLIER}/origin"  # Written last, with the older folder's URL.
FAILED = f"{EARLIER}/failed"
PREFIX = 3  # An older folder's prompts are filed by so many hex digits: about 250 in a million.
FOUND = pa.schema({"key": pa.string(), "rank": pa.int64(), "earlier": pa.string()})
# Format 1 knew only the aspect of a question.
KINDS: dict[str, Kind] = {"attribute": "attribute", "relation": "relation", "background": "setting"}


def earlier_of(folder: Folder, key: str) -> Earlier | None:
    with suppress(FileNotFoundError):
        return Earlier.model_validate_json(folder.read(f"{FAILED}/{key}.json"))
    try:
        found = json.loads(folder.read(f"{EARLIER}/{key[:PREFIX]}.json")).get(key)
    except FileNotFoundError:
        return None
    return Earlier.model_validate_json(found) if found else None


def keep_leader(folder: Folder, state: SearchState) -> None:
    """Of a prompt that failed with a rewrite in the lead, so that the next try starts from it."""
    if state.leaders and state.best.id != ORIGINAL:
        earlier = _earlier(state.model_dump(), state.best.text)
        folder.replace(f"{FAILED}/{state.key}.json", earlier.encode())


def check_origin(folder: Folder, old: Folder) -> bool:
    """Whether `old` is still to be copied. Raises `UsageError` if `folder` cannot start from it."""
    if folder.exists(ORIGIN) and folder.read(ORIGIN).decode() == old.absolute:
        return False
    if require_manifest(old).job != "search":
        raise UsageError(f"--from needs a search, and {old.url} holds only rewrites.")
    if read_manifest(folder):
        raise UsageError(
            f"--from starts a new folder, and {folder.url} holds work that did not start from "
            f"{old.url}. Give another --output."
        )
    return True


def copy_earlier(folder: Folder, old: Folder, playbook: Playbook | None) -> None:
    def write(bucket: tuple[str, dict[str, str]]) -> None:
        folder.replace(f"{EARLIER}/{bucket[0]}.json", json.dumps(bucket[1]).encode())

    folder.remove(EARLIER)
    with connect() as database, ThreadPoolExecutor(WRITERS) as pool:
        fill(database, "found", FOUND, (pa.Table.from_pylist(r, FOUND) for r in _found(old)))
        database.execute("SELECT key, earlier FROM found ORDER BY key, rank")
        groups = groupby(iter(database.fetchone, None), lambda row: row[0][:PREFIX])
        buckets = ((prefix, dict(rows)) for prefix, rows in groups)
        while chunk := list(islice(buckets, WRITERS)):
            list(pool.map(write, chunk))
    if playbook:
        folder.replace(CARRIED, playbook.model_dump_json().encode())
    folder.replace(ORIGIN, old.absolute.encode())


def _found(old: Folder) -> Iterator[list[Row]]:
    """What it started with itself, its journal, and its results. A higher rank wins."""
    for prefix in old.names(EARLIER, ".json"):
        stored = json.loads(old.read(f"{EARLIER}/{prefix}.json"))
        yield [{"key": key, "rank": 0, "earlier": earlier} for key, earlier in stored.items()]
    for key in old.names(FAILED, ".json"):
        yield [{"key": key, "rank": 1, "earlier": old.read(f"{FAILED}/{key}.json").decode()}]
    for shard in old.names(JOURNAL):
        keys = old.names(f"{JOURNAL}/{shard}")
        states = {
            key: json.loads(PromptJournal(old, shard, key).latest()[0] or "{}") for key in keys
        }
        yield [
            _row(key, 2, state, state["candidates"][state["leaders"][-1]]["text"])
            for key, state in states.items()
            if state.get("leaders")
        ]
    for shard in committed(old):
        results = _rows(old, "results", shard, "key", "leaders", "segments", "questions", "keep")
        candidates = _rows(old, "candidates", shard, "key", "candidate", "text")
        texts = {(row["key"], row["candidate"]): row["text"] for row in candidates}
        yield [_row(row["key"], 3, row, texts[row["key"], row["leaders"][-1]]) for row in results]


def _rows(old: Folder, table: str, shard: str, *columns: str) -> list[Row]:
    schema = pa.schema(map(TABLES[table].schema.field, columns))
    return list(read_table(old, table, shard, schema).to_pylist())


def _row(key: str, rank: int, known: Row, leader: str) -> Row:
    return {"key": key, "rank": rank, "earlier": _earlier(known, leader)}


def _earlier(known: Row, leader: str) -> str:
    """The best rewrite is worth a try, accepted or not. The user's own questions stay out."""

    def question(stored: dict[str, Any]) -> Question:
        return Question(
            text=stored["text"],
            kind=stored.get("kind") or KINDS[stored["aspect"]],
            span=stored.get("span") or known["segments"][stored["segment"]]["text"],
            segment=stored["segment"],
            parents=stored.get("parents") or (),
        )

    earlier = Earlier(
        segments=known["segments"],
        questions=tuple(question(q) for q in known["questions"] if q["segment"] is not None),
        keep=known.get("keep"),
        rewrite=None if known["leaders"][-1] == ORIGINAL else leader,
    )
    return earlier.model_dump_json()
