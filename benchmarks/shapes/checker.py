"""The answer key: reads the figures back from a picture's pixels."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.shapes.world import COLOURS, Figure

PALETTE = np.array([*COLOURS.values(), (255, 255, 255)])
# The share of its bounding box that each shape covers.
FILL = {"triangle": 0.53, "circle": 0.78, "square": 0.98}
SPECK = 40  # Pixels. The smallest real figure has 200.


def read_figures(image: Image.Image) -> list[Figure]:
    pixels = np.asarray(image.convert("RGB"), dtype=int)
    nearest = np.square(pixels[:, :, None] - PALETTE).sum(-1).argmin(-1)
    components, _ = ndimage.label(nearest != len(COLOURS))
    figures = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(components), start=1):
        mask = components[rows, columns] == label
        if mask.sum() < SPECK:
            continue
        misfit = {shape: abs(fill - mask.mean()) for shape, fill in FILL.items()}
        figures.append(
            Figure(
                colour=list(COLOURS)[np.bincount(nearest[rows, columns][mask]).argmax()],
                shape=min(misfit, key=misfit.__getitem__),
                x=(columns.start + columns.stop) / 2,
                y=(rows.start + rows.stop) / 2,
                radius=max(mask.shape) / 2,
            )
        )
    return figures


def inventory(figures: Iterable[Figure]) -> Counter[tuple[str, str]]:
    """How many figures there are of each colour and shape."""
    return Counter((figure.colour, figure.shape) for figure in figures)
