"""`_earlier/`: what a prompt's search starts with, from an older folder."""

import json
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

import pyarrow as pa

from genpilot.configs.playbook import Playbook
from genpilot.io.database import connect, fill
from genpilot.io.decisions import Decision, DecisionLog
from genpilot.io.journal import JOURNAL, PromptJournal
from genpilot.io.manifest import read_manifest, require_manifest
from genpilot.io.pilots import CARRIED
from genpilot.io.plan import WRITERS
from genpilot.io.shards import committed, read_table
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES, Row
from genpilot.ports import UsageError
from genpilot.records import Earlier, Item, Kind, Question, key_of

EARLIER = "_earlier"
ORIGIN = f"{EARLIER}/origin"  # Written last, with the older folder's URL.
DECLINED = f"{EARLIER}/declined"  # The texts that reviewers turned down.
GENERATION = f"{EARLIER}/generation"  # How many folders came before. It gives the seeds.
FAILED = f"{EARLIER}/failed"  # Format 2 kept the leaders of failed attempts here.
PREFIX = 3  # An older folder's prompts are filed by so many hex digits: about 250 in a million.
KNOWN = ("key", "prompt", "leaders", "segments", "questions", "keep")  # Columns of `results`.
FOUND = pa.schema({"key": pa.string(), "rank": pa.int64(), "earlier": pa.string()})
# Format 1 knew only the aspect of a question.
KINDS: dict[str, Kind] = {"attribute": "attribute", "relation": "relation", "background": "setting"}


class Inheritance:
    """What a folder holds for its prompts to start with. Its calls block."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.generation: int = _stored(folder, GENERATION) or 0
        self._declined: dict[str, list[str]] = _stored(folder, DECLINED) or {}

    def earlier(self, item: Item) -> Earlier | None:
        for key in _keys(item):
            if found := (_stored(self._folder, f"{EARLIER}/{key[:PREFIX]}.json") or {}).get(key):
                return Earlier.model_validate_json(found)
        return None

    def declined(self, item: Item) -> list[str]:
        """The row's own list if it has one, or else the list for any row with its prompt."""
        if item.key in self._declined:
            return self._declined[item.key]
        return self._declined.get(_any_row(item.prompt), [])


def _any_row(prompt: str) -> str:
    """The key in `DECLINED` for all rows with this prompt. The prefix keeps it from a row's key."""
    return f"any {key_of(prompt)}"


def _keys(item: Item) -> Iterable[str]:
    """A row that has gained settings since then still gains from what its text taught."""
    return dict.fromkeys((item.key, key_of(item.prompt)))


def _stored(folder: Folder, path: str) -> Any:
    with suppress(FileNotFoundError):
        return json.loads(folder.read(path))
    return None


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
    decisions = DecisionLog(old).standing
    with connect() as database, ThreadPoolExecutor(WRITERS) as pool:
        found = (pa.Table.from_pylist(rows, FOUND) for rows in _found(old, decisions))
        fill(database, "found", FOUND, found)
        database.execute("SELECT key, earlier FROM found ORDER BY key, rank")
        groups = groupby(iter(database.fetchone, None), lambda row: row[0][:PREFIX])
        buckets = ((prefix, dict(rows)) for prefix, rows in groups)
        while chunk := list(islice(buckets, WRITERS)):
            list(pool.map(write, chunk))
    folder.replace(DECLINED, json.dumps(_declined(old, decisions)).encode())
    folder.replace(GENERATION, json.dumps(Inheritance(old).generation + 1).encode())
    if playbook:
        folder.replace(CARRIED, playbook.model_dump_json().encode())
    folder.replace(ORIGIN, old.absolute.encode())


def _declined(old: Folder, decisions: Mapping[str, Decision]) -> dict[str, list[str]]:
    """Those that it inherited, and each rewrite for which its reviewer chose another text.

    A text is declined for any row with that prompt, except one whose own reviewer chose it.
    """
    declined: dict[str, list[str]] = _stored(old, DECLINED) or {}
    decided = [
        (row, decision.text)
        for shard in (committed(old) if decisions else ())
        for row in _rows(old, "results", shard, "key", "prompt", "optimized_prompt")
        if (decision := decisions.get(row["key"])) and not decision.blind
    ]
    for row, chosen in decided:
        if (rewrite := row["optimized_prompt"]) not in (chosen, row["prompt"]):
            declined.setdefault(_any_row(row["prompt"]), []).append(rewrite)
    for row, chosen in decided:
        declined.pop(row["key"], None)
        if chosen in (texts := declined.get(_any_row(row["prompt"]), ())):
            declined[row["key"]] = [text for text in texts if text != chosen]
    return declined


def _found(old: Folder, decisions: Mapping[str, Decision]) -> Iterator[list[Row]]:
    """What it started with itself, its journal, edits of rows with no result, and its results.

    A higher rank wins.
    """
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
    unread = {"segments": (), "questions": (), "prompt": None}
    yield [_row(key, 3, unread, own.text) for key, own in decisions.items() if _is_blind_edit(own)]
    for shard in committed(old):
        results = _rows(old, "results", shard, *KNOWN)
        candidates = _rows(old, "candidates", shard, "key", "candidate", "text")
        texts = {(row["key"], row["candidate"]): row["text"] for row in candidates}
        leaders = {row["key"]: texts[row["key"], row["leaders"][-1]] for row in results}
        leaders |= {key: decisions[key].text for key in leaders if key in decisions}
        yield [_row(row["key"], 4, row, leaders[row["key"]]) for row in results]


def _is_blind_edit(decision: Decision) -> bool:
    return decision.blind and decision.decision == "edited"


def _rows(old: Folder, table: str, shard: str, *columns: str) -> list[Row]:
    schema = pa.schema(map(TABLES[table].schema.field, columns))
    return list(read_table(old, table, shard, schema).to_pylist())


def _row(key: str, rank: int, known: Row, leader: str | None) -> Row:
    return {"key": key, "rank": rank, "earlier": _earlier(known, leader)}


def _earlier(known: Row, leader: str | None) -> str:
    """The best rewrite, or a reviewer's, is worth a try. The user's own questions stay out."""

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
        rewrite=None if leader == known["prompt"] else leader,
    )
    return earlier.model_dump_json()
