"""Decide what is left to do, and freeze it into shards."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from genpilot.io.database import Database, connect, load, load_snapshot
from genpilot.io.pilots import has_ended
from genpilot.io.shards import SHARDS, committed, write_shard
from genpilot.io.storage import Folder
from genpilot.io.tables import COMMIT

PLANS = "_plans"
WRITERS = 16
KEYS = pa.schema({"key": pa.string()})


class Launch(BaseModel):
    """`_plans/<number>.json`: one launch's new prompts, which are ranked in a random order.

    `starts` has the rank of each shard's first. The first `sampled` belong to the pilot, and have
    shards of their own. `beyond` counts the catalog's unfinished prompts that it did not take.
    `catalog` identifies the catalog of which it is a random sample, if it is one.
    """

    shards: list[str]
    starts: list[int] = []
    prompts: int = 0
    sampled: int = 0
    beyond: int = 0
    catalog: str | None = None

    @property
    def pilot_shards(self) -> list[str]:
        return self.shards[: sum(start < self.sampled for start in self.starts)]


@dataclass(frozen=True)
class Plan:
    """The shards to run, how many prompts they hold, and the mean length of those.

    `pilot_shards` are among them, and their pilot has not ended. What `like` launches have
    finished is a fair guide to the cost.
    """

    shards: list[str]
    prompts: int
    length: float
    pilot_shards: list[str] = field(default_factory=list)
    like: dict[int, Launch] = field(default_factory=dict)


def launch_of(shard: str) -> int:
    return int(shard.partition("-")[0])


def read_launch(folder: Folder, number: int) -> Launch:
    return Launch.model_validate_json(folder.read(f"{PLANS}/{number}.json"))


def _launches(folder: Folder) -> dict[int, Launch]:
    numbers = sorted(map(int, folder.names(PLANS, ".json")))
    return {number: read_launch(folder, number) for number in numbers}


def random_samples(database: Database, folder: Folder) -> dict[int, Launch]:
    """The launches that took the database's `catalog` in a random order, and not from its top."""
    catalog = _identity(database)
    return {number: own for number, own in _launches(folder).items() if own.catalog == catalog}


def _identity(database: Database) -> str:
    ((count, mark),) = database.execute("""
        SELECT count(*), bit_xor(md5_number_lower(key))
        FROM (SELECT DISTINCT key FROM catalog WHERE key IS NOT NULL)
    """).fetchall()
    return f"{count}-{mark}"


def plan(
    folder: Folder,
    snapshot: Path,
    shard_size: int,
    workers: int = 1,
    *,
    sampled: Callable[[int], int] = lambda _: 0,
    at_random: bool = False,
    publish: bool = True,
) -> Plan:
    """Put each wanted prompt that has no result, and is in no unfinished shard, into a new shard.

    `sampled` says how many of so many new prompts the pilot takes. `at_random` says that the
    wanted ones were chosen so. Without `publish` nothing is written, and the plan only counts.
    """
    while True:
        with connect() as database:
            load_snapshot(database, pq.ParquetFile(snapshot))
            launches = _launches(folder)
            resumed, pilot_shards = _find_work(database, folder, launches)
            ((count, beyond, length),) = database.execute("""
                WITH unfinished AS (FROM catalog ANTI JOIN results USING (key))
                SELECT
                    (SELECT count(*) FROM fresh),
                    (SELECT count(DISTINCT key) FROM unfinished ANTI JOIN wanted USING (key)),
                    (SELECT coalesce(avg(length(prompt)), 0)
                        FROM unfinished SEMI JOIN wanted USING (row))
            """).fetchall()
            prompts, fair = count + sum(resumed.values()), at_random or not beyond
            like = random_samples(database, folder) if fair else {}
            if not count:
                like |= {launch_of(shard): launches[launch_of(shard)] for shard in resumed}
            if not (count and publish):
                return Plan(list(resumed), prompts, length, pilot_shards, like)

            number, first = len(launches) + 1, sampled(count)
            sizes = [
                size for part in (first, count - first) for size in _cut(part, shard_size, workers)
            ]
            launch = Launch(
                shards=_freeze(database, folder, number, sizes),
                starts=[0, *accumulate(sizes[:-1])],
                prompts=count,
                sampled=first,
                beyond=beyond,
                catalog=_identity(database) if fair else None,
            )
        path, mine = f"{PLANS}/{number}.json", launch.model_dump_json().encode()
        # An upload that is retried after it succeeded finds its own file in the way.
        if folder.create(path, mine) or folder.read(path) == mine:
            shards, pilot_shards = [*resumed, *launch.shards], pilot_shards + launch.pilot_shards
            return Plan(shards, prompts, length, pilot_shards, like | {number: launch})
        # Another launch published first, and its shards may hold these very prompts.
        for name in launch.shards:
            folder.delete(f"{SHARDS}/{name}.parquet")


def withdraw(folder: Folder, number: str) -> None:
    """Take back the latest plan, on whose shards no work has been done."""
    shards = read_launch(folder, int(number)).shards
    folder.delete(f"{PLANS}/{number}.json")
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(folder.delete, (f"{SHARDS}/{name}.parquet" for name in shards)))


def _find_work(
    database: Database, folder: Folder, launches: dict[int, Launch]
) -> tuple[dict[str, int], list[str]]:
    """Fill the table `fresh`. Returns the size of each unfinished shard that is still needed.

    Those of a pilot that has not ended come with it. They are needed if any of its launch's is.
    """
    done = committed(folder)
    load(database, COMMIT, folder, done, KEYS)
    unfinished = sorted({name for own in launches.values() for name in own.shards}.difference(done))
    load(database, SHARDS, folder, unfinished, KEYS)
    database.execute("""
        CREATE TABLE wanted AS SELECT key, min(row) AS row FROM catalog
            WHERE wanted AND key IS NOT NULL GROUP BY key;
        CREATE TABLE fresh AS SELECT row FROM wanted
            ANTI JOIN results USING (key) ANTI JOIN _shards USING (key)
    """)
    shards = database.execute("""
        SELECT shard, count(*), count(row) > 0 FROM _shards LEFT JOIN wanted USING (key)
        GROUP BY shard ORDER BY shard
    """).fetchall()
    resumed = sorted({launch_of(shard) for shard, _, wanted in shards if wanted})
    piloting = [launches[number] for number in resumed if not has_ended(folder, number)]
    pilot_shards = [shard for launch in piloting for shard in launch.pilot_shards]
    sizes = {shard: size for shard, size, wanted in shards if wanted or shard in pilot_shards}
    return sizes, pilot_shards


def _cut(prompts: int, shard_size: int, workers: int) -> Iterator[int]:
    """The sizes of their shards, of which every worker gets one if it can."""
    size = max(1, min(shard_size, -(-prompts // workers)))
    return (min(size, prompts - start) for start in range(0, prompts, size))


def _freeze(database: Database, folder: Folder, number: int, sizes: list[int]) -> list[str]:
    # Launches that race for one plan number must not share shard names.
    prefix = f"{number:04}-{secrets.token_hex(3)}"
    names = [f"{prefix}-{index:05}" for index in range(len(sizes))]
    # A key is a hash, so its order is random however the catalog is sorted.
    database.execute("""
        SELECT key, prompt, details FROM catalog SEMI JOIN fresh USING (row) ORDER BY key
    """)
    shards = zip(names, map(database.fetchmany, sizes), strict=True)
    with ThreadPoolExecutor(WRITERS) as pool:
        while chunk := dict(islice(shards, WRITERS)):
            list(pool.map(partial(write_shard, folder), chunk, chunk.values()))
    return names
