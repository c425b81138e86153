"""Does the forecast after a pilot hold what the rest then costs? On simulated models.

    python -m benchmarks.forecast [WORLD ...] [--prompts N] [--pilot N] [--seed S]

With `--pace`, an image takes time: `gpu` draws one at a time, and `hosted` any number at once.
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

import genpilot
from benchmarks.simulated import MODELS
from benchmarks.world import Laws, Truth, World
from genpilot.picture import Picture
from genpilot.records import PLAIN, Frame

PACES = {"instant": (1_000, 0), "gpu": (1, 0.02), "hosted": (1_000, 1.0)}  # At once, and seconds.


class Paced(World):
    pace, slots = "instant", None

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        at_once, seconds = PACES[self.pace]
        if not self.slots or self.slots[0] is not asyncio.get_running_loop():
            self.slots = asyncio.get_running_loop(), asyncio.Semaphore(at_once)
        async with self.slots[1]:
            await asyncio.sleep(seconds)
        return await super().draw(text, seed, frame)


def measure(truth: Truth, pilot: int, folder: Path) -> dict[str, list[float]]:
    """For each figure: the forecast's low end, what it came to, and the high end."""
    prompts = list(map(truth.prompt, range(truth.prompts)))
    pq.write_table(pa.table({"prompt": prompts}), catalog := folder / "prompts.parquet")
    job = catalog, folder / "out", genpilot.load_settings(values=MODELS)
    before = genpilot.run(*job, sample=pilot, open_models=Paced(truth).open).spent.cost
    forecast, started = genpilot.estimate(*job).forecast, time.monotonic()
    after = genpilot.run(*job, open_models=Paced(truth).open).spent.cost
    found = {
        "images": (forecast.images, after.images - before.images),
        "tokens": (forecast.tokens, after.tokens - before.tokens),
        "seconds": (forecast.hours.times(3_600), time.monotonic() - started),
    }
    return {
        name: [*map(round, (span.low, real, span.high))] for name, (span, real) in found.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Hold the forecast against the outcome.")
    parser.add_argument("worlds", nargs="*", default=["helpful", "neutral", "harmful", "sorted"])
    parser.add_argument("--prompts", type=int, default=1_000)
    parser.add_argument("--pilot", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pace", choices=PACES, default="instant")
    args = parser.parse_args()
    Paced.pace = args.pace
    for world in args.worlds:
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            truth = Truth(Laws.read(world), args.seed, args.prompts)
            print(
                json.dumps({"world": world} | measure(truth, args.pilot, Path(folder))), flush=True
            )


if __name__ == "__main__":
    main()
