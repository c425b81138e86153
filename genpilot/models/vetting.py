"""Blank and repeated images are no evidence. A generator that gives nothing else stops the job."""

import secrets
from collections import OrderedDict
from contextlib import suppress
from typing import Any

from PIL import Image

from genpilot.picture import Picture, decode, opaque
from genpilot.ports import HARMLESS, Blank, ImageModel, JobError, PromptError, Repeated
from genpilot.records import PLAIN, Frame

FLAT = 2  # An image is blank if no channel spans more than this, of 255.
REMEMBERED = 50_000  # Images.


def picture_of(image: Image.Image, file: bytes = b"") -> Picture:
    """Raises `Blank` for an image of one colour, which is also what NaN becomes."""
    whole = opaque(image)
    # A few of the pixels nearly always show that it is not.
    if _is_flat(whole.resize((16, 16), Image.Resampling.NEAREST)) and _is_flat(whole):
        raise Blank("The image is blank.")
    return Picture.of(image, file)


def _is_flat(image: Image.Image) -> bool:
    extrema: Any = image.getextrema()
    return all(high - low <= FLAT for low, high in extrema)


def read_picture(file: bytes) -> Picture:
    return picture_of(decode(file), file)


class Vetted:
    """Any generator, with the harmless prompt drawn whenever one of its images is in doubt."""

    def __init__(self, generator: ImageModel, model: str) -> None:
        self._generator, self._model = generator, model
        self._seeds: OrderedDict[tuple[int, str], int] = OrderedDict()
        self._drawn = 0

    @property
    def seeded(self) -> bool:
        return self._generator.seeded

    async def spare_tokens(self, text: str) -> int:
        return await self._generator.spare_tokens(text)

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        drawn = self._drawn
        try:
            picture = await self._generator.draw(text, seed, frame)
        except Blank:
            if drawn == self._drawn:  # Or else a real image has just come.
                await self._harmless()
            raise
        self._drawn += 1
        first = self._seeds.setdefault((hash(text), picture.name), seed)
        if len(self._seeds) > REMEMBERED:
            self._seeds.popitem(last=False)
        if first == seed:
            return picture
        if (one := await self._harmless()) and one == await self._harmless():
            raise JobError(
                f"The generator {self._model} draws the same image on every seed, so its images "
                "are no sample. Check that its server takes a seed, has none fixed, and caches "
                "no replies."
            )
        raise Repeated("The generator drew this very image on another seed.")

    async def _harmless(self) -> Picture | None:
        with suppress(PromptError):
            try:
                return await self._generator.draw(HARMLESS, secrets.randbits(31))
            except Blank:
                raise JobError(
                    f"The generator {self._model} draws blank images, even for “{HARMLESS}”. "
                    "float16 often does that: try generator.dtype=bfloat16, or check its server."
                ) from None
        return None
