"""Do rewrites give more right images on unseen seeds? The pixel checker is the truth.

    python -m benchmarks.quality            the held-out prompts, every arm
    python -m benchmarks.quality --tuning --arm default --set search.candidates=8

Replies are kept in --work, so the same command goes on after an interruption.
"""

import argparse
import asyncio
import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.quality_report import plot, table
from benchmarks.recording import Recording
from benchmarks.shapes.requests import Request, requests
from genpilot.configs.load import load_settings, parse_values
from genpilot.configs.settings import SearchSettings, Settings
from genpilot.models.loading import open_models
from genpilot.pipeline.single import MemoryJournal
from genpilot.ports import Models, PromptError
from genpilot.records import SearchState
from genpilot.search.context import together
from genpilot.search.optimize import optimize
from genpilot.search.seeds import image_seed

UNSEEN_SEEDS = 16
PAPER_PROMPTS = 20
AT_ONCE = 10
# The demo's models and its judge's settings, with the default budget in place of its small one.
FULL_BUDGET = {
    f"search.{name}": getattr(SearchSettings(), name) for name in ("rounds", "max_images")
}
ARMS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "default": ([], FULL_BUDGET),
    "rewrite-once": (["rewrite-once"], {}),
    # A round's images must all stay cached until they are rated, or each is read twice.
    "paper": (["paper"], {"search.rounds": 3, "agent.prefix_cache": 90_000}),
    "no memory": ([], FULL_BUDGET | {"search.memory": False}),
    "no clustering": ([], FULL_BUDGET | {"search.clustering": False}),
    "best-of-n": (["best-of-n"], {}),
}


@dataclass(frozen=True)
class Outcome:
    """`before`, `after` and `as_caption` count the right images among the unseen seeds."""

    prompt: str
    optimized_prompt: str
    plain: bool
    status: str
    rounds: int
    before: int
    after: int
    as_caption: int
    chosen_image_right: bool
    search_images: int
    confirmation_images: int
    tokens: int


async def measure(request: Request, settings: Settings, models: Models) -> Outcome:
    state, journal = SearchState(prompt=request.prompt), MemoryJournal()
    try:
        await optimize(state, settings, models, journal)
    except PromptError as error:
        print(f"failed: {request.prompt}: {error}")
    result = state.result
    text = state.candidates[result.candidate].text if result else request.prompt

    async def right(prompt: str) -> int:
        seeds = (image_seed(settings.seed, state.key, "evaluation", n) for n in range(UNSEEN_SEEDS))
        pictures = await together(models.generator.draw(prompt, seed) for seed in seeds)
        return sum(request.is_met_by(picture.open()) for picture in pictures)

    chosen = result and journal.pictures[result.images[-1].name]
    confirming = sum(score.purpose == "confirmation" for score in state.scores)
    return Outcome(
        prompt=request.prompt,
        optimized_prompt=text,
        plain=request.plain,
        status=result.status if result else "failed",
        rounds=state.rounds,
        before=await right(request.prompt),
        after=await right(text),
        as_caption=await right(request.caption),
        chosen_image_right=bool(chosen and request.is_met_by(chosen.open())),
        search_images=state.cost.images - confirming,
        confirmation_images=confirming,
        tokens=state.cost.tokens,
    )


def run_part(settings: Settings, work: Path, part: list[Request]) -> list[Outcome]:
    async def run() -> list[Outcome]:
        slots = asyncio.Semaphore(AT_ONCE)
        async with open_models(settings) as real:
            models = Recording(real, settings, work / "replies.sqlite").models()

            async def one(request: Request) -> Outcome:
                async with slots:
                    done = await measure(request, settings, models)
                print(
                    f"{done.before:2} -> {done.after:2}  {done.status:12} {done.prompt}", flush=True
                )
                return done

            return await together(map(one, part))

    return asyncio.run(run())


def run_arm(settings: Settings, chosen: list[Request], work: Path, workers: int) -> list[Outcome]:
    # A process for each core is faster than one process with a thread on each.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    size = -(-len(chosen) // workers)
    parts = [chosen[start : start + size] for start in range(0, len(chosen), size)]
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        return [o for part in pool.map(partial(run_part, settings, work), parts) for o in part]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure rewrites on the demo's real models.")
    parser.add_argument("--tuning", action="store_true", help="use the tuning prompts")
    parser.add_argument("--arm", action="append", choices=ARMS, help="default: all")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--prompts", type=int, help="take only the first so many")
    parser.add_argument("--work", type=Path, default=Path("out/quality"))
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    args = parser.parse_args()
    folder = args.work / ("tuning" if args.tuning else "held-out")
    folder.mkdir(parents=True, exist_ok=True)

    def stored() -> dict[str, list[dict[str, Any]]]:
        paths = {arm: folder / f"{arm}.json" for arm in ARMS}
        return {arm: json.loads(path.read_bytes()) for arm, path in paths.items() if path.exists()}

    for arm in args.arm or ARMS:
        presets, values = ARMS[arm]
        if arm == "best-of-n":  # At the default's mean cost, confirmation included.
            spent = (
                row["search_images"] + row["confirmation_images"] for row in stored()["default"]
            )
            values = {"search.seeds": round(fmean(spent))}
        settings = load_settings(["demo", *presets], values | parse_values(args.set))
        chosen = requests(held_out=not args.tuning)[: args.prompts][
            : PAPER_PROMPTS if arm == "paper" else None
        ]
        print(f"== {arm}", flush=True)
        outcomes = run_arm(settings, chosen, args.work, args.workers)
        (folder / f"{arm}.json").write_text(json.dumps(list(map(asdict, outcomes)), indent=1))
    print(table(stored(), UNSEEN_SEEDS))
    plot(stored(), UNSEEN_SEEDS, folder / "quality.png")


if __name__ == "__main__":
    main()
