"""An image on its way from the generator to the judge and the tables."""

import asyncio
import hashlib
import math
import os
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import IO, TypeVar

import numpy as np
from PIL import Image, ImageStat

Source = bytes | Callable[[], bytes]
Value = TypeVar("Value")

_MAKERS, _USERS = (ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) for _ in range(2))
LARGE = 256**2  # Pixels, or bytes.
SIGNATURE = b"\x89PNG\r\n\x1a\n"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def opaque(image: Image.Image) -> Image.Image:
    """In RGB. What is transparent becomes white, or black behind art that is itself near white."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    art = image.convert("RGBA")
    shown = ImageStat.Stat(art.convert("L"), art.getchannel("A"))
    light = shown.sum[0] > 225 * shown.count[0]
    ground = Image.new("RGBA", art.size, "black" if light else "white")
    return Image.alpha_composite(ground, art).convert("RGB")


def decode(file: bytes) -> Image.Image:
    """Pillow takes half as long again for a plain PNG, and three times as long to encode one."""
    import imagecodecs  # The GPU benchmark carries its wheels, and does without this large one.

    image = Image.open(BytesIO(file))
    if (image.format, image.mode, image.has_transparency_data) == ("PNG", "RGB", False):
        with suppress(imagecodecs.SpngError, TypeError):  # Pillow reads 16 bits, or says why not.
            return Image.fromarray(imagecodecs.spng_decode(file))
    return image


async def making_picture(work: Callable[..., Value], *arguments: object) -> Value:
    """More threads than cores would only hold more images in memory."""
    return await asyncio.wrap_future(_MAKERS.submit(work, *arguments))


async def using_picture(work: Callable[..., Value], *arguments: object) -> Value:
    """On threads of its own, or else new images would pile up ahead of those that are to leave."""
    return await asyncio.wrap_future(_USERS.submit(work, *arguments))


class Spool:
    """A temporary file for bytes that may be wanted again. It goes with the last of its readers."""

    def __init__(self) -> None:
        self._end, self._lock = 0, threading.Lock()
        self._file: IO[bytes] | None = None

    def keep(self, data: bytes) -> Callable[[], bytes]:
        with self._lock:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start, self._end = self._end, self._end + len(data)
            self._file.write(data)
            self._file.flush()
        return partial(self._read, len(data), start)

    def _read(self, size: int, start: int) -> bytes:
        assert self._file
        return os.pread(self._file.fileno(), size, start)


class Picture:
    """Few are kept, and encoding one costs more than all else. So its PNG is made on demand.

    Pictures are equal if their names are, which for one that was drawn is its pixels' hash.
    """

    def __init__(self, png: Source | None, name: str | None = None) -> None:
        """A function in place of the PNG is called on a thread, each time that it is needed."""
        self._png, self._name = png, name
        self._pixels: Image.Image | Callable[[], Image.Image] | None = None

    @classmethod
    def of(cls, image: Image.Image, file: bytes = b"") -> "Picture":
        """`file` is what the image was decoded from. If that is a PNG, it is not encoded again."""
        mode = "RGBA" if image.has_transparency_data else "RGB"
        # The caller may go on to use an image that it drew, though not one that it decoded.
        pixels = image if file and image.mode == mode else image.convert(mode)
        digest = hashlib.sha256(repr(pixels.size).encode())
        digest.update(pixels.tobytes())
        usable = file.startswith(SIGNATURE) and image.mode == mode
        picture = cls(_bare(file) if usable else None, digest.hexdigest()[:32])
        picture._pixels = pixels
        return picture

    @property
    def png(self) -> bytes:
        if self._png is not None:
            return self._png() if callable(self._png) else self._png
        import imagecodecs

        quickly = {"level": 1, "filter": imagecodecs.PNG.FILTER.SUB, "strategy": zlib.Z_RLE}
        return bytes(imagecodecs.png_encode(np.asarray(self._image()), **quickly))

    @property
    def name(self) -> str:
        self._name = self._name or hashlib.sha256(self.png).hexdigest()[:32]
        return self._name

    @property
    def is_large(self) -> bool:
        """Whether it holds enough to be worth setting aside."""
        if isinstance(self._pixels, Image.Image):
            return math.prod(self._pixels.size) > LARGE
        return isinstance(self._png, bytes) and len(self._png) > LARGE

    def set_aside(self, spool: Spool) -> None:
        """Move it out of memory."""
        if isinstance(self._png, bytes):
            self._png, self._pixels = spool.keep(self._png), None
        elif isinstance(pixels := self._pixels, Image.Image):
            read, mode, size = spool.keep(pixels.tobytes()), pixels.mode, pixels.size
            self._pixels = lambda: Image.frombytes(mode, size, read())

    def open(self, longest_side: int | None = None) -> Image.Image:
        """A copy of its own for the caller."""
        image = opaque(self._image())
        if self._png is not None:  # Pixels take twice its memory, and are seldom wanted again.
            self._pixels = None
        if (scale := (longest_side or max(image.size)) / max(image.size)) >= 1:
            return image.copy()
        width, height = (max(1, round(side * scale)) for side in image.size)
        return image.resize((width, height), Image.Resampling.HAMMING, reducing_gap=2)

    def _image(self) -> Image.Image:
        pixels = self._pixels
        return decode(self.png) if pixels is None else pixels() if callable(pixels) else pixels

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Picture) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[type["Picture"], tuple[bytes, str]]:
        return Picture, (self.png, self.name)


def _bare(png: bytes) -> bytes:
    """Without its notes, in which a server may have put its whole request, keys and all."""
    chunks, start, view = [memoryview(SIGNATURE)], len(SIGNATURE), memoryview(png)
    while start < len(png):
        end = start + 12 + int.from_bytes(png[start : start + 4])
        if png[start + 4 : start + 8] in PIXEL_CHUNKS:
            chunks.append(view[start:end])
        start = end
    return b"".join(chunks)
