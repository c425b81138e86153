"""Decide what is left to do, and freeze it into shards."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from genpilot.io.database import Database, connect, load, load_snapshot
from genpilot.io.shards import SHARDS, committed, write_shard
from genpilot.io.storage import Folder
from genpilot.io.tables import COMMIT

PLANS = "_plans"
WRITERS = 16
KEYS = pa.schema({"key": pa.string()})


class _Published(BaseModel):
    shards: list[str]


@dataclass(frozen=True)
class Plan:
    """The shards to run, how many prompts they hold, and the mean length of those."""

    shards: list[str]
    prompts: int
    length: float


def plan(
    folder: Folder,
    snapshot: Path,
    shard_size: int,
    workers: int = 1,
    *,
    publish: bool = True,
) -> Plan:
    """Put each wanted prompt that has no result, and is in no unfinished shard, into a new shard.

    Without `publish` nothing is written, and the plan only counts the new prompts.
    """
    while True:
        with connect() as database:
            load_snapshot(database, pq.ParquetFile(snapshot))
            numbers = folder.names(PLANS, ".json")
            resumed = _find_work(database, folder, numbers)
            ((count,),) = database.execute("SELECT count(*) FROM fresh").fetchall()
            prompts = count + sum(resumed.values())
            ((length,),) = database.execute("""
                SELECT coalesce(avg(length(prompt)), 0) FROM catalog
                SEMI JOIN wanted USING (row) ANTI JOIN results USING (key)
            """).fetchall()
            if not (count and publish):
                return Plan(list(resumed), prompts, length)
            number = len(numbers) + 1
            names = _freeze(database, folder, number, min(shard_size, -(-count // workers)))
        path, mine = f"{PLANS}/{number}.json", _Published(shards=names).model_dump_json().encode()
        # An upload that is retried after it succeeded finds its own file in the way.
        if folder.create(path, mine) or folder.read(path) == mine:
            return Plan([*resumed, *names], prompts, length)
        # Another launch published first, and its shards may hold these very prompts.
        for name in names:
            folder.delete(f"{SHARDS}/{name}.parquet")


def withdraw(folder: Folder, number: str) -> None:
    """Take back the latest plan, on whose shards no work has been done."""
    path = f"{PLANS}/{number}.json"
    shards = _Published.model_validate_json(folder.read(path)).shards
    folder.delete(path)
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(folder.delete, (f"{SHARDS}/{name}.parquet" for name in shards)))


def _find_work(database: Database, folder: Folder, numbers: list[str]) -> dict[str, int]:
    """Fill the table `fresh`, and return the size of each unfinished shard that is still wanted."""
    plans = [_Published.model_validate_json(folder.read(f"{PLANS}/{n}.json")) for n in numbers]
    done = committed(folder)
    load(database, COMMIT, folder, done, KEYS)
    unfinished = sorted({name for plan in plans for name in plan.shards}.difference(done))
    load(database, SHARDS, folder, unfinished, KEYS)
    database.execute("""
        CREATE TABLE wanted AS SELECT key, min(row) AS row FROM catalog
            WHERE wanted AND key IS NOT NULL GROUP BY key;
        CREATE TABLE fresh AS SELECT row FROM wanted
            ANTI JOIN results USING (key) ANTI JOIN _shards USING (key)
    """)
    resumed = database.execute("""
        SELECT shard, count(*) FROM _shards LEFT JOIN wanted USING (key)
        GROUP BY shard HAVING count(row) > 0 ORDER BY shard
    """)
    return dict(resumed.fetchall())


def _freeze(database: Database, folder: Folder, number: int, size: int) -> list[str]:
    # Launches that race for one plan number must not share shard names.
    prefix = f"{number:04}-{secrets.token_hex(3)}"
    # By key, which is a hash: the playbook learns from early shards, and catalogs are often sorted.
    database.execute("""
        SELECT key, prompt, details FROM catalog SEMI JOIN fresh USING (row) ORDER BY key
    """)
    names: list[str] = []
    with ThreadPoolExecutor(WRITERS) as pool:
        while rows := database.fetchmany(size * WRITERS):
            shards = {
                f"{prefix}-{len(names) + index:05}": rows[start : start + size]
                for index, start in enumerate(range(0, len(rows), size))
            }
            list(pool.map(partial(write_shard, folder), shards, shards.values()))
            names += shards
    return names
