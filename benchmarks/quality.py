"""Do rewrites give more right images on unseen seeds? The pixel checker is the truth.

    python -m benchmarks.quality            the held-out prompts, both arms
    python -m benchmarks.quality --demo     ten everyday prompts, on the demo's own agent
    python -m benchmarks.quality --tuning --arm default --set search.rounds=2

Each arm is a run in --work, so the same command goes on after an interruption.
"""

import argparse
import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import genpilot
from benchmarks.recording import open_recorded
from benchmarks.shapes.requests import Request, everyday_requests, requests
from genpilot.configs.load import parse_values
from genpilot.configs.settings import Settings
from genpilot.models.loading import open_named
from genpilot.ports import ImageModel
from genpilot.records import key_of
from genpilot.search.context import together
from genpilot.search.seeds import image_seed

UNSEEN_SEEDS = 16
HARM = 2  # A prompt is harmed if it loses this many right images.
ARMS = {"default": [], "rewrite-once": ["rewrite-once"]}
SHAPES = Path(__file__).with_name("shapes")
TEMPLATES = {f"roles.{p.stem}.template": p for p in (SHAPES / "templates").glob("*.jinja")}
Row = dict[str, Any]


def search(chosen: Sequence[Request], settings: Settings, folder: Path, replies: Path) -> list[Row]:
    folder.mkdir(parents=True, exist_ok=True)
    catalog = folder / "prompts.parquet"
    pq.write_table(pa.table({"prompt": [request.prompt for request in chosen]}), catalog)
    models = partial(open_recorded, replies)
    summary = genpilot.run(catalog, folder / "run", settings, open_models=models)
    print(summary.rows, f"{sum(u.images for u in summary.usage.values()) / len(chosen):.1f} images")
    return pq.read_table(folder / "run/catalog.parquet").to_pylist()


async def right_images(
    generator: ImageModel, settings: Settings, request: Request, text: str
) -> int:
    """Of those on the unseen seeds."""
    key = key_of(request.prompt)
    seeds = (image_seed(settings.seed, key, "evaluation", n) for n in range(UNSEEN_SEEDS))
    pictures = await together(generator.draw(text, seed) for seed in seeds)
    return sum(request.is_met_by(picture.open()) for picture in pictures)


async def check(chosen: Sequence[Request], rows: list[Row], settings: Settings) -> None:
    """Add to each row how many of the unseen seeds are right: before, after, and as a caption."""
    async with open_named(settings, ["generator"]) as opened:
        right = partial(right_images, opened["generator"], settings)
        for request, row in zip(chosen, rows, strict=True):
            texts = request.prompt, row["optimized_prompt"], request.caption
            counts = {text: await right(request, text) for text in set(texts)}
            row["before"], row["after"], row["caption"] = map(counts.get, texts)
            print(
                "{before:2} -> {after:2}  {status:12} {prompt} => {optimized_prompt}".format(**row)
            )


def interval(counts: Sequence[int]) -> str:
    """As a share of the seeds: 95%, by bootstrap over prompts."""
    shares = np.array(counts) / UNSEEN_SEEDS
    means = np.random.default_rng(0).choice(shares, (10_000, len(shares))).mean(1)
    return "{:.2f} ({:.2f} to {:.2f})".format(fmean(shares), *np.percentile(means, [2.5, 97.5]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure rewrites on real small models.")
    sets = parser.add_mutually_exclusive_group()
    sets.add_argument("--tuning", action="store_true", help="use the tuning prompts")
    sets.add_argument("--demo", action="store_true", help="use the demo's agent and templates")
    parser.add_argument("--arm", action="append", choices=ARMS, help="default: all")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--prompts", type=int, help="take only so many, in the order of a run")
    parser.add_argument("--work", type=Path, default=Path("out/quality"))
    args = parser.parse_args()
    if args.demo:
        name, chosen, configs, values = "demo", everyday_requests(), ["demo"], {}
    else:
        name, chosen = "tuning" if args.tuning else "held-out", requests(held_out=not args.tuning)
        configs, values = ["demo", SHAPES / "agents.yaml"], TEMPLATES
    chosen = sorted(chosen, key=lambda request: key_of(request.prompt))[: args.prompts]
    for arm in args.arm or ARMS:
        settings = genpilot.load_settings([*configs, *ARMS[arm]], values | parse_values(args.set))
        folder = args.work / name / arm
        rows = search(chosen, settings, folder, args.work / "replies.sqlite")
        asyncio.run(check(chosen, rows, settings))
        gains = [row["after"] - row["before"] for row in rows]
        for side in ("before", "after", "caption"):
            print(f"{arm}, right images, {side}: {interval([row[side] for row in rows])}")
        print(f"{arm}, gain: {interval(gains)}; harmed: {sum(gain <= -HARM for gain in gains)}")


if __name__ == "__main__":
    main()
