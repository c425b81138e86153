"""Our own cost at real sizes: 1024-pixel photo-like PNGs, and 12 questions a prompt.

As a command, it serves the models, so that their time is no part of ours.
"""

import base64
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache, lru_cache
from importlib import import_module
from io import BytesIO
from pathlib import Path

import httpx2
import numpy as np
from PIL import Image

import genpilot
from benchmarks.scripted import FAULT, FIX, STAND_INS, Script, sentences, subject
from benchmarks.server import Body, Reply, Server
from benchmarks.timed import timed
from genpilot.analytics.summary import Summary
from genpilot.configs.settings import Settings
from genpilot.picture import Picture
from genpilot.pipeline.check import open_checked
from genpilot.ports import Models

SIDE, BAND, BITS = 1_024, 32, 32  # A band along the top has a block for each bit.
SUBJECTS = ("kite", "lake", "horse", "boat")
PROMPTS = 48
LOOP_SECONDS: list[float] = []


def workload(index: int) -> str:
    """Four segments, two of them faulty. The server writes three questions for each."""
    return (
        f"A {FAULT} kite flies high in the windy autumn sky. "
        "A calm lake lies below the snowy mountains at dawn. "
        f"A {FAULT} horse grazes in the tall grass of a field. "
        f"A small boat drifts along the shore, in take t{index}."
    )


@cache
def scenery() -> Image.Image:
    """Detail at every scale, with a grain that brings its PNG to about 1.8 MB."""
    random, total = np.random.default_rng(0), np.full((SIDE - BAND, SIDE, 3), 128.0)
    for cells, strength, colours in (
        (4, 30, 3),
        (16, 20, 3),
        (64, 12, 3),
        (256, 7, 1),
        (700, 3, 1),
    ):
        for channel, noise in enumerate(random.normal(0, strength, (colours, cells, cells))):
            layer = Image.fromarray(noise.astype("f")).resize((SIDE, SIDE - BAND), Image.BICUBIC)
            total[..., slice(channel, channel + 1 if colours > 1 else None)] += np.asarray(layer)[
                ..., None
            ]
    return Image.fromarray((total + random.normal(0, 2.6, total.shape)).clip(0, 255).astype("B"))


def band(text: str, seed: int) -> np.ndarray:
    """Which subjects are drawn wrong, and then a hash. Its last row is black."""
    wrong = {subject(part) for part in sentences(text) if FAULT in part and FIX not in part}
    mark = zlib.crc32(f"{text} {seed}".encode())
    bits = [name in wrong for name in SUBJECTS] + [mark >> n & 1 for n in range(BITS - 4)]
    rows = np.zeros((BAND, SIDE, 3), "B")
    rows[:-1] = 255 * np.repeat(np.array(bits, "B"), SIDE // BITS)[:, None]
    return rows


def painter(_: Settings) -> Callable[[str, int], Image.Image]:
    """A generator in this process."""
    (ground := Image.new("RGB", (SIDE, SIDE))).paste(scenery(), (0, BAND))

    def draw(text: str, seed: int) -> Image.Image:
        (image := ground.copy()).paste(Image.fromarray(band(text, seed)))
        return image

    return draw


@cache
def packed_scenery() -> tuple[bytes, bytes]:
    """Its rows as Pillow filters them, and those deflated. They follow a black row unchanged."""
    scenery().save(file := BytesIO(), "PNG")
    png, start, stream = file.getvalue(), 8, b""
    while start < len(png):
        size, kind = struct.unpack_from(">I4s", png, start)
        stream += png[start + 8 : start + 8 + size] * (kind == b"IDAT")
        start += 12 + size
    return (rows := zlib.decompress(stream)), zlib.compress(rows, wbits=-15)


def photo(text: str, seed: int) -> bytes:
    """Only the band is compressed for each, so that one core can serve many a second."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    (rows, packed), packer = packed_scenery(), zlib.compressobj(1)
    top = b"".join(b"\0" + row.tobytes() for row in band(text, seed))
    stream = packer.compress(top) + packer.flush(zlib.Z_FULL_FLUSH) + packed
    stream += struct.pack(">I", zlib.adler32(rows, zlib.adler32(top)))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", stream) + chunk(b"IEND", b"")


@lru_cache(64)
def wrong_in(picture: Picture) -> list[str] | None:
    image = Image.open(BytesIO(picture.png))
    if image.width <= 256:
        return None
    image.draft("L", (image.width // 8,) * 2)
    block = image.width / BITS
    lit = (
        image.convert("L").getpixel((int((n + 0.5) * block), int(block / 2))) > 128
        for n in range(4)
    )
    return [name for name, wrong in zip(SUBJECTS, lit, strict=True) if wrong]


class BandReader(Script):
    def sees(self, picture: Picture, question: str) -> float:
        if (wrong := wrong_in(picture)) is None:
            return super().sees(picture, question)
        return 0.07 if any(f"{name} visible" in question for name in wrong) else 0.95


class PhotoServer(Server):
    def fetch(self, path: str) -> Reply:
        return 200, self.received

    def answer(self, path: str, body: Body) -> Reply:
        if path != "/v1/images/generations":
            return super().answer(path, body)
        return 200, b'{"data": [{"b64_json": "%s"}]}' % base64.b64encode(
            photo(body["prompt"], body["seed"])
        )


@asynccontextmanager
async def open_timed(settings: Settings) -> AsyncIterator[Models]:
    async with open_checked(settings) as models:
        started = time.thread_time()
        yield models
        LOOP_SECONDS.append(time.thread_time() - started)


@contextmanager
def photo_server() -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.full_size"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def run(folder: str, url: str, prompts: int, values: dict[str, object]) -> Summary:
    addresses = {"agent.base_url": url, "generator.base_url": url}
    settings = genpilot.load_settings(values=STAND_INS | addresses | values)
    (catalog := Path(folder, "prompts.txt")).write_text("\n".join(map(workload, range(prompts))))
    return genpilot.run(catalog, Path(folder, "out"), settings, open_models=open_timed)


def measure_report() -> dict[str, float]:
    """On one shard that keeps every image."""
    with photo_server() as url, tempfile.TemporaryDirectory() as folder:
        run(folder, url, 72, {"images": "all", "shard_size": 72})
        (shard,) = Path(folder, "out/images").glob("*.parquet")
        return timed("report", Path(folder, "out")) | {"shard_bytes": shard.stat().st_size}


def changed(summary: Summary) -> int:
    return summary.rows.get("improved", 0) + summary.rows.get("rewritten", 0)


def measure(in_process: bool) -> dict[str, float]:
    """All of `run` but its imports. The peak is this process's, so give it one of its own."""
    own = {"generator.factory": "benchmarks.full_size:painter", "generator.base_url": None}
    with photo_server() as url, tempfile.TemporaryDirectory() as folder:
        import_module("genpilot.pipeline.launch")
        scenery()
        started = time.process_time()
        summary = run(folder, url, PROMPTS, own if in_process else {})
        used, sent = time.process_time() - started, httpx2.get(url, trust_env=False).json()
    assert changed(summary) > PROMPTS / 2 and not summary.remaining, summary.rows
    images = summary.spent.cost.images
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1_024
    )
    return {
        "cpu_per_image": round(used / images, 4),
        "loop_images_per_second": round(images / LOOP_SECONDS[-1]),
        "agent_bytes_per_image": round(sent["/v1/chat/completions"] / images),
        "peak_bytes": peak,
        "images": images,
        "png_bytes": len(photo("", 0)),
    }


if __name__ == "__main__":
    packed_scenery()
    serving = PhotoServer(BandReader(questions=3, keeps_log=False), delay=0.05)
    print(serving.url, flush=True)
    serving.serve_forever()
