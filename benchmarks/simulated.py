"""Run the real pipeline, with its pilot, search and audit, in a simulated world.

    python -m benchmarks.simulated --world helpful --prompts 2000 --seed 1
    python -m benchmarks.simulated --world my-world.yaml --config paper --set search.rounds=3

The last line is JSON. `docs/benchmarks.md` explains its figures.
"""

import argparse
import gc
import json
import tempfile
import time
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

import genpilot
from benchmarks.scripted import STAND_INS
from benchmarks.world import Laws, Truth, World, truth_of
from genpilot.agents.roles import INSTRUCTIONS
from genpilot.configs.load import parse_values
from genpilot.configs.settings import Settings
from genpilot.io.pilots import taught
from genpilot.io.storage import Folder
from genpilot.search.proposal.rewriters import FREE_INSTRUCTION
from genpilot.transforms import runtime

MODELS = STAND_INS | {"generator.model": "simulated", "agent.model": "simulated"}
BINS = (0.5, 0.7, 0.8, 0.87, 0.93, 0.98, 1.01)  # Of p_better.
Row = dict[str, Any]


def simulate(truth: Truth, settings: Settings, folder: Path) -> Row:
    prompts, world = list(map(truth.prompt, range(truth.prompts))), World(truth)
    pq.write_table(pa.table({"prompt": prompts}), catalog := folder / "prompts.parquet")
    # These models take no time, so more threads would only contend.
    with threadpool_limits(1), patch.object(runtime, "THREADS", 1):
        summary = genpilot.run(catalog, folder / "out", settings, open_models=world.open)
    results = pq.read_table(folder / "out/results").to_pylist()
    judge = "auditor" if settings.auditor else "judge"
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

    def blind_gains(instruction: str) -> list[float]:
        return [truth.value(world.instructed(p, instruction)) - truth.value(p) for p in prompts]

    free, improved = (
        blind_gains(FREE_INSTRUCTION),
        [r for r in results if r["status"] == "improved"],
    )
    found = {
        "gain": mean(row["gain"] for row in results),
        "images": mean(usage.images for usage in summary.usage.values()),
        "harmed": mean(row["gain"] < -harm for row in results),
        "improved": mean(1 for _ in improved),
        "improved_truly": round(fmean([row["gain"] > 1e-9 for row in improved] or [0]), 4),
        "rewritten": mean(row["status"] == "rewritten" for row in results),
        "free": mean(free),
        "free_harmed": mean(gain < -harm for gain in free),
        "requests": mean(usage.requests for usage in summary.usage.values()),
        "lost": mean(row["lost"] for row in results),
        "failed": summary.rows.get("failed", 0),
        "share": mean(row["share"] for row in results),
        "expected": mean(row["expected_gain"] or 0 for row in results),
        "judged": mean(row["judged"] for row in results),
        "audit": summary.audit.gain and [round(end, 4) for end in summary.audit.gain],
        "calibration": calibration([row for row in results if row["candidate"]]),
    }
    if playbook := taught(Folder(folder / "out")):
        gains = {name: mean(blind_gains(own.text)) for name, own in INSTRUCTIONS.items()}
        helped = {own.kind for own in playbook.comparisons if own.verdict == "helps"}
        found["instruction"] = gains.get(playbook.instruction)
        found["best_instruction"] = max(gains.values())
        found["helped_kinds"] = sorted(filter(None, helped))
    return found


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


def measure(arguments: Sequence[str] | None = None) -> Row:
    parser = argparse.ArgumentParser(description="Measure the search in a simulated world.")
    parser.add_argument("--world", default="helpful", help="a name in benchmarks/worlds, or a file")
    parser.add_argument("--prompts", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", action="append", default=[], help="a preset or a file")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--keep", type=Path, help="an empty folder, in which to leave the run")
    args = parser.parse_args(arguments)
    values = MODELS | {"seed": args.seed} | parse_values(args.set)
    truth = truth_of(Laws.read(args.world), args.seed, args.prompts)
    import_module("genpilot.pipeline.launch")
    gc.freeze()  # Or else each full collection walks through all that Beam imports.
    started = time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := args.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        found = simulate(truth, genpilot.load_settings(args.config, values), folder)
    return found | {"cpu_seconds": round(time.process_time() - started)}


if __name__ == "__main__":
    print(json.dumps(measure()))
