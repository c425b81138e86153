from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from genpilot.models.vetting import read_picture
from genpilot.picture import Picture, Spool

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype="B"))


def saved(image, kind="PNG", **options):
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def test_a_png_is_kept_as_it_came_but_for_its_notes():
    (notes := PngInfo()).add_text("prompt", "sk-secret")
    picture = read_picture(saved(NOISE, pnginfo=notes, compress_level=7))
    assert (picture.png, picture) == (saved(NOISE, compress_level=7), Picture.of(NOISE))


@pytest.mark.parametrize(
    "file",
    [
        saved(NOISE),
        saved(NOISE, "JPEG"),
        saved(NOISE, "WEBP"),
        saved(NOISE.quantize()),
        saved(NOISE.convert("L")),
    ],
    ids=["png", "jpeg", "webp", "palette", "grey"],
)
def test_a_picture_that_is_set_aside_comes_back_the_same(file):
    picture, expected = read_picture(file), Image.open(BytesIO(file)).convert("RGB").tobytes()
    picture.set_aside(Spool())
    assert not picture.is_large
    assert picture.open().tobytes() == Image.open(BytesIO(picture.png)).tobytes() == expected
