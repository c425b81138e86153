"""Do the models wait for us? The last line printed is JSON.

python -m benchmarks.throughput --quick     the scripted workload only
python -m benchmarks.throughput --full-size our CPU time, traffic and memory on large images
python -m benchmarks.throughput             the demo's real models too
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import aclosing, asynccontextmanager, contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import genpilot
from benchmarks.full_size import changed, measure, measure_report, workload
from benchmarks.scripted import STAND_INS, paint
from genpilot.configs.settings import SEATS, Settings
from genpilot.models.batcher import Batcher
from genpilot.models.loading import open_models
from genpilot.models.remote_chat import RemoteChat
from genpilot.picture import Picture
from genpilot.ports import ChatReply, ChatRequest, Models
from genpilot.records import PLAIN, Frame

Span = tuple[float, float]

REQUEST_SECONDS, IMAGE_SECONDS = 0.2, 0.08
PROMPTS, SHARD_SIZE = 48, 12
REAL_PROMPTS = 4  # Of the demo's catalog: three that are fine, and one that is searched.
# One image and one uncached request at a time.
UNTUNED = {"generator.batch_size": 1, "agent.batch_size": 1, "agent.prefix_cache": 0}

# Beam runs the job in this process, but on a copy of it. So the logs are the module's.
DRAWING: list[Span] = []
ASKING: list[Span] = []
CALLS: list[tuple[float, float, Any]] = []


class Paced:
    """A generator that takes a fixed time for each image, and an agent behind real HTTP."""

    seeded = True

    def __init__(self, batcher: Batcher, chat: RemoteChat) -> None:
        self._batcher, self._chat = batcher, chat

    async def spare_tokens(self, text: str) -> int:
        return 1_000

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        await self._batcher.submit(None)
        return await asyncio.to_thread(paint, text, seed)

    async def complete(self, request: ChatRequest) -> ChatReply:
        started = time.monotonic()
        reply = await self._chat.complete(request)
        ASKING.append((started, time.monotonic()))
        return reply


@asynccontextmanager
async def open_paced(settings: Settings) -> AsyncIterator[Models]:
    def replica(batch: list[None]) -> list[None]:
        started = time.monotonic()
        time.sleep(IMAGE_SECONDS * len(batch))
        DRAWING.append((started, started + IMAGE_SECONDS * len(batch)))
        return batch

    batcher = Batcher([replica], settings.generator.batch_size)
    async with aclosing(RemoteChat("agent", settings.agent)) as chat:
        paced = Paced(batcher, chat)
        yield Models(paced, dict.fromkeys(SEATS, paced), surveying={"judge"})
    batcher.close()


@contextmanager
def scripted_server(delay: float = REQUEST_SECONDS, questions: int = 3) -> Iterator[str]:
    command = [
        sys.executable,
        "-m",
        "benchmarks.server",
        f"--delay={delay}",
        f"--questions={questions}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def longest_chain(spans: Sequence[Span]) -> int:
    """The most requests of which each began after the one before had ended.

    Any chain of requests that wait for each other is such a run, so this is an upper bound.
    """
    length, free = 0, 0.0
    for start, end in sorted(spans, key=lambda span: span[1]):
        if start >= free:
            length, free = length + 1, end
    return length


def scripted() -> dict[str, float]:
    def run(url: str, count: int) -> Any:
        DRAWING.clear()
        ASKING.clear()
        values = STAND_INS | {"agent.base_url": url}
        settings = genpilot.load_settings(values=values | {"shard_size": SHARD_SIZE})
        with tempfile.TemporaryDirectory() as folder:
            catalog = Path(folder, "prompts.txt")
            catalog.write_text("\n".join(map(workload, range(count))))
            summary = genpilot.run(catalog, Path(folder, "out"), settings, open_models=open_paced)
        assert changed(summary) > count / 2, summary.rows
        return summary

    with scripted_server() as url:
        cost = run(url, PROMPTS).spent.cost
        busy = sum(end - start for start, end in DRAWING) / (DRAWING[-1][1] - DRAWING[0][0])
        figures = {
            "generator_busy": round(busy, 3),
            "images_per_prompt": round(cost.images / PROMPTS, 1),
            "output_tokens_per_prompt": round(cost.output_tokens / PROMPTS, 1),
            "requests_per_prompt": round(len(ASKING) / PROMPTS, 1),
        }
        run(url, 1)
    return figures | {"longest_chain": longest_chain(ASKING)}


class Logged:
    """The real models, with each call and its times noted."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self.seeded, self.spare_tokens = models.generator.seeded, models.generator.spare_tokens

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        return await self._note((text, seed))

    async def complete(self, request: ChatRequest) -> ChatReply:
        return await self._note(request)

    async def _note(self, call: Any) -> Any:
        started = time.monotonic()
        result = await send(self._models, call)
        CALLS.append((started, time.monotonic(), call))
        return result


async def send(models: Models, call: Any) -> Any:
    if isinstance(call, ChatRequest):
        return await models.agents["agent"].complete(call)
    return await models.generator.draw(*call)


@asynccontextmanager
async def open_logged(settings: Settings) -> AsyncIterator[Models]:
    async with open_models(settings) as models:
        logged = Logged(models)
        yield Models(logged, dict.fromkeys(SEATS, logged))


async def replay(settings: Settings, waves: Sequence[Sequence[Any]]) -> float:
    """The seconds that the models need for the calls alone. A wave's calls are sent at once."""
    async with open_models(settings) as models:
        started = time.monotonic()
        for wave in waves:
            await asyncio.gather(*(send(models, call) for call in wave))
        return time.monotonic() - started


def real() -> dict[str, float]:
    settings = genpilot.load_settings(["demo"])
    with tempfile.TemporaryDirectory() as folder:
        catalog = "builtin:demo/catalog.csv"
        genpilot.run(catalog, folder, settings, limit=REAL_PROMPTS, open_models=open_logged)
        # From the first call, with the models loaded, until the last file is written.
        whole = time.monotonic() - min(started for started, _, _ in CALLS)
    # Calls that ended together were one batch, so the replay gets the same batches.
    batches, last, number = defaultdict(list), 0.0, 0
    for _, ended, call in CALLS:
        number += ended - last > 0.02
        batches[number].append(call)
        last = ended
    bare = asyncio.run(replay(settings, list(batches.values())))
    untuned = genpilot.load_settings(["demo"], UNTUNED)
    singly = asyncio.run(replay(untuned, [[call] for _, _, call in CALLS]))
    return {
        "pipeline_seconds": round(whole, 1),
        "replay_seconds": round(bare, 1),
        "one_at_a_time_seconds": round(singly, 1),
        "share_of_replay_speed": round(bare / whole, 3),
        "speed_up": round(singly / whole, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how busy the models are kept.")
    parser.add_argument("--quick", action="store_true", help="only the scripted workload")
    parser.add_argument("--full-size", action="store_true", help="only our cost on large images")
    args = parser.parse_args()
    if args.full_size:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            endpoint, own = pool.map(measure, (False, True))
        print(json.dumps(endpoint | {"in_process": own, "report": measure_report()}))
        return
    figures = scripted()
    if not args.quick:
        print(json.dumps(figures), flush=True)
        figures |= real()
    print(json.dumps(figures))


if __name__ == "__main__":
    # By its own name, so that Beam pickles references to this module and not copies of its logs.
    from benchmarks import throughput

    throughput.main()
