"""Does a small rewriter keep the search's gain, and make the search cheaper? On the shapes model.

    python -m benchmarks.rewriter [teach] [search] [train] [alone] [first] [--prompts N]

Each step keeps its work in --work. The generator, the refiner and the rewriter are real; the pixel
checker is the judge, and the checklists are given.
"""

import argparse
import asyncio
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq

import genpilot
from benchmarks.quality import HARM, SHAPES, check, interval
from benchmarks.shapes.oracle import Oracle
from benchmarks.shapes.requests import requests

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = ("teach", "search", "train", "alone", "first")
VALUES = {
    "agent.base_url": "http://127.0.0.1:9/v1",  # The oracle answers in its place.
    "refiner": {"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "base_url": None, "vision": False},
    "refiner.batch_size": 32,
    "roles.refine.template": SHAPES / "refine-briefly.jinja",
    "search.only_tactics": ["plain caption"],
    "search.candidates": 2,
    "search.tries": 1,
    "search.memory": False,
    "search.threshold": 0.7,
    "concurrency": 24,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a rewriter on a search, and measure it.")
    parser.add_argument("steps", nargs="*", default=STEPS, help=" | ".join(STEPS))
    parser.add_argument("--prompts", type=int, default=300, help="to search, for the training set")
    parser.add_argument("--epochs", type=float, default=3)
    parser.add_argument("--work", type=Path, default=Path("out/rewriter"))
    args = parser.parse_args()
    (work := args.work).mkdir(parents=True, exist_ok=True)
    tests = requests(held_out=True)
    lessons = requests(held_out=False, count=args.prompts, besides={r.prompt for r in tests})
    for name, chosen in (("lessons", lessons), ("tests", tests)):
        pq.write_table(pa.table({"prompt": [r.prompt for r in chosen]}), work / f"{name}.parquet")
    oracle, model = Oracle([*lessons, *tests], work / "replies.sqlite"), str(work / "model")
    for step in args.steps:
        if step == "train":
            genpilot.train([work / "teach"], model, base=BASE, epochs=args.epochs)
            continue
        own = {"rewriter.model": model} if step in ("alone", "first") else {}
        settings, folder = genpilot.load_settings(["demo"], VALUES | own), work / step
        catalog = work / ("lessons.parquet" if step == "teach" else "tests.parquet")
        if step == "alone":
            summary = genpilot.rewrite(catalog, folder, settings)
        else:
            earlier = None if step == "teach" else work / "teach"  # Both have its playbook.
            summary = genpilot.run(
                catalog, folder, settings, start_from=earlier, open_models=oracle.open
            )
        images = summary.spent.cost.images / sum(summary.rows.values())
        print(f"{step}: {summary.rows}, {images:.1f} images", flush=True)
        if step != "teach":
            rows = pq.read_table(folder / "catalog.parquet").to_pylist()
            asyncio.run(check(tests, rows, settings))
            gains = [row["after"] - row["before"] for row in rows]
            before, harmed = (
                interval([row["before"] for row in rows]),
                fmean(g <= -HARM for g in gains),
            )
            print(f"{step}: from {before}, gain {interval(gains)}, harmed {harmed:.1%}", flush=True)


if __name__ == "__main__":
    main()
