"""Time and peak memory as catalogs grow, with stand-in models that answer at once.

    python -m benchmarks.scale [run] [plan] [aggregate] [review]

Each measurement has a process of its own, so that its peak is its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import httpx2
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import genpilot
from benchmarks.scripted import FAULT, STAND_INS, Script
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES
from genpilot.records import key_of

MILLION = 1_000_000
SETTINGS = genpilot.load_settings(values=STAND_INS)


def prompt(index: int) -> str:
    """One in eight is faulty, and is searched."""
    size = "small" if index % 8 else FAULT
    return f"A {size} kite flies high in the windy autumn sky, take t{index}."


def write_catalog(folder: Path, count: int) -> None:
    table = pa.table({"id": range(count), "prompt": list(map(prompt, range(count)))})
    pq.write_table(table, folder / "prompts.parquet")


def run(folder: Path) -> None:
    script = Script(keeps_log=False)
    summary = genpilot.run(
        folder / "prompts.parquet", folder / "out", SETTINGS, open_models=script.open
    )
    assert not summary.remaining


def plan(folder: Path) -> None:
    prepared = genpilot.prepare(
        folder / "prompts.parquet", folder / "out", SETTINGS, open_models=Script().open
    )
    assert prepared.plan.prompts == MILLION


def write_results(folder: Path, count: int) -> None:
    """A finished run of `count` prompts: one real shard, copied under the other shards' keys."""
    size, out = SETTINGS.shard_size, folder / "out"
    write_catalog(folder, size)
    run(folder)
    tables = {name: pq.read_table(next(out.glob(f"{name}/*.parquet"))) for name in TABLES}
    places = {key_of(prompt(index)): index for index in range(size)}
    offsets = {name: [places[key] for key in t["key"].to_pylist()] for name, t in tables.items()}
    for start in range(size, count, size):
        keys = [key_of(prompt(start + index)) for index in range(size)]
        for name, table in tables.items():
            own = pa.array([keys[offset] for offset in offsets[name]], pa.string())
            pq.write_table(table.set_column(0, "key", own), out / name / f"copy-{start}.parquet")
    write_catalog(folder, count)
    assert not genpilot.prepare(
        folder / "prompts.parquet", out, SETTINGS, open_models=Script().open
    ).plan.shards


def aggregate(folder: Path) -> None:
    from genpilot.pipeline.aggregate import aggregate

    aggregate(Folder(folder / "out"))
    print(f"report.html has {(folder / 'out/report.html').stat().st_size:,} bytes", flush=True)


def write_report(folder: Path, count: int) -> None:
    write_results(folder, count)
    aggregate(folder)


def review(folder: Path) -> None:
    """The slowest of three requests of each kind, while `catalog.parquet` is being rewritten."""
    command = [sys.executable, "-m", "genpilot", "review", folder / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        client = httpx2.Client(base_url=server.stdout.readline().strip(), timeout=600)

        def seconds(path: str, **posted: str) -> float:
            reply = client.post(path, json=posted) if posted else client.get(path)
            return round(reply.raise_for_status().elapsed.total_seconds(), 2)

        key, found = key_of(prompt(MILLION // 2)), {"opening": seconds("")}
        found["decision"] = max(
            seconds("decide", key=key, action=a) for a in ("accept", "original")
        )
        pages = ("", "?start=900001", "?q=KITE+t99999", "?q=sky&decision=none&pattern=omission")
        for path in (*pages, "?column=id&value=7", "row/777777", f"image/{key}/after"):
            found[path or "first"] = max(seconds(path) for _ in range(3))
        found["server_gb"] = round(psutil.Process(server.pid).memory_info().rss / 1e9, 1)
        server.terminate()
    print(json.dumps(found), flush=True)


def timed(step: Callable[[Path], None], folder: Path) -> dict[str, float]:
    import genpilot.pipeline.launch  # noqa: F401  Imports are no part of the time.

    started, used = time.monotonic(), time.process_time()
    step(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(time.process_time() - used, 1),
        "peak_gb": round(peak / 1e9, 2),
    }


def main() -> None:
    cases = {
        "run": (write_catalog, run, (2_000, 20_000)),
        "plan": (write_catalog, plan, (MILLION,)),
        "aggregate": (write_results, aggregate, (MILLION,)),
        "review": (write_report, review, (MILLION,)),
    }
    parser = argparse.ArgumentParser(description="Measure time and memory at scale.")
    parser.add_argument("cases", nargs="*", default=list(cases), help=" | ".join(cases))
    for name in parser.parse_args().cases:
        set_up, step, counts = cases[name]
        for count in counts:
            pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
            with tempfile.TemporaryDirectory() as folder, pool:
                pool.submit(set_up, Path(folder), count).result()
                figures = pool.submit(timed, step, Path(folder)).result()
            print(json.dumps({"case": name, "prompts": count} | figures), flush=True)


if __name__ == "__main__":
    main()
