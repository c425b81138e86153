"""Run the real pipeline, with its search, learning and audit, in a simulated world.

    python -m benchmarks.simulated --world helpful --prompts 2000 --seed 1
    python -m benchmarks.simulated --world my-world.yaml --config paper --set search.rounds=3

The last line is JSON. `docs/benchmarks.md` explains its figures.
"""

import argparse
import gc
import json
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

import genpilot
from benchmarks.scripted import STAND_INS
from benchmarks.world import Laws, Truth, World
from genpilot.analytics.audit import audit_of
from genpilot.analytics.queries import open_run
from genpilot.configs.load import parse_values
from genpilot.configs.settings import Settings
from genpilot.io.storage import Folder
from genpilot.transforms import runtime

MODELS = STAND_INS | {"generator.model": "simulated", "agent.model": "simulated"}
BINS = (0.5, 0.7, 0.8, 0.87, 0.93, 0.98, 1.01)  # Of p_better.
Row = dict[str, Any]


def audit_seat(settings: Settings) -> str:
    return "auditor" if settings.auditor else "judge"


def simulate(truth: Truth, settings: Settings, folder: Path) -> Row:
    prompts = list(map(truth.prompt, range(truth.prompts)))
    pq.write_table(pa.table({"prompt": prompts}), catalog := folder / "prompts.parquet")
    # These models take no time, so a fit on a thread of its own would lag by hundreds of prompts.
    with threadpool_limits(1), patch.object(runtime, "THREADS", 1):
        summary = genpilot.run(catalog, folder / "out", settings, open_models=World(truth).open)
    results = pq.read_table(folder / "out/results").to_pylist()
    judge, stats = audit_seat(settings), folder / "out/stats/playbook.parquet"
    for row in results:
        texts = row["prompt"], row["optimized_prompt"]
        (old, new), (was, now) = map(truth.value, texts), map(truth.chances, texts)
        row["gain"], row["share"] = new - old, fmean(now) - fmean(was)
        row["lost"] = any(a >= 0.8 and b < 0.5 for a, b in zip(was, now, strict=True))
        row["judged"] = truth.judged(judge, texts[1]) - truth.judged(judge, texts[0])
    harm = 0.1 if truth.laws.questions <= 3 else 0.025

    def mean(values: Any) -> float:
        """Over the catalog: a prompt that failed keeps its text."""
        return round(sum(values) / len(prompts), 4)

    return {
        "gain": mean(row["gain"] for row in results),
        "images": mean(usage.images for usage in summary.usage.values()),
        "harmed": mean(row["gain"] < -harm for row in results),
        "improved": mean(row["status"] == "improved" for row in results),
        "lost": mean(row["lost"] for row in results),
        "failed": summary.rows.get("failed", 0),
        "share": mean(row["share"] for row in results),
        "expected": mean(row["expected_gain"] or 0 for row in results),
        "audit": summary.audit.gain,
        "judged": mean(row["judged"] for row in results),
        "helps": sum(v == "helps" for v in pq.read_table(stats)["verdict"].to_pylist()),
        "calibration": calibration([row for row in results if row["status"] == "improved"]),
    }


def calibration(rows: list[Row]) -> list[tuple[int, float, float]]:
    """For each bin of `p_better`: its rows, what they said, and the share that were better."""
    said = [row for row in rows if row["p_better"] is not None]
    bins = ([r for r in said if low <= r["p_better"] < high] for low, high in pairwise(BINS))
    return [
        (
            len(own),
            round(fmean(row["p_better"] for row in own), 3),
            round(fmean(row["gain"] > 0 for row in own), 3),
        )
        for own in bins
        if own
    ]


def coverage(truth: Truth, judge: str, out: Path, found: Row, repeats: int) -> Row:
    """Audit a finished run again and again. How often do the intervals hold what they estimate?"""
    rows = pq.read_table(out / "results").to_pylist()
    rewritten = [row for row in rows if row["prompt"] != row["optimized_prompt"]]
    pairs, questions = sum(bool(row["audit"]) for row in rows), range(truth.laws.questions)
    held = Counter[str]()
    with open_run(Folder(out)) as database:
        for repeat in range(repeats):
            drawn = []
            for row in Random(repeat).sample(rewritten, pairs):
                before, after = (
                    fmean(truth.signal(judge, row[text], -1 - repeat, q) > 0 for q in questions)
                    for text in ("prompt", "optimized_prompt")
                )
                drawn.append(
                    {"key": row["key"], "a": {"before": before, "after": after, "weight": 1.0}}
                )
            database.register("drawn", pa.Table.from_pylist(drawn))
            database.execute(
                "UPDATE results SET audit = (SELECT a FROM drawn WHERE key = results.key)"
            )
            audit = audit_of(database, Folder(out))
            held["judged"] += audit.gain.low <= found["judged"] <= audit.gain.high
            held["true"] += audit.gain.low <= found["share"] <= audit.gain.high
    return {"covers": {name: count / repeats for name, count in held.items()}}


def measure(arguments: Sequence[str] | None = None) -> Row:
    parser = argparse.ArgumentParser(description="Measure the search in a simulated world.")
    parser.add_argument("--world", default="helpful", help="a name in benchmarks/worlds, or a file")
    parser.add_argument("--prompts", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", action="append", default=[], help="a preset or a file")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--audits", type=int, default=0, help="repeat the audit, for its coverage")
    parser.add_argument("--keep", type=Path, help="an empty folder, in which to leave the run")
    args = parser.parse_args(arguments)
    values = MODELS | {"seed": args.seed} | parse_values(args.set)
    truth = Truth(Laws.read(args.world), args.seed, args.prompts)
    import_module("genpilot.pipeline.launch")
    gc.freeze()  # Or else each full collection walks through all that Beam imports.
    started = time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := args.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        found = simulate(truth, settings := genpilot.load_settings(args.config, values), folder)
        found["cpu_seconds"] = round(time.process_time() - started)
        if args.audits and found["audit"]:
            found |= coverage(truth, audit_seat(settings), folder / "out", found, args.audits)
        return found


if __name__ == "__main__":
    print(json.dumps(measure()))
