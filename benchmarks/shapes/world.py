"""Scenes of one to four flat shapes on white, with their plain captions."""

from dataclasses import dataclass
from random import Random

from PIL import Image, ImageDraw

SIZE = 64
SHAPES = ("circle", "square", "triangle")
COLOURS = {
    "red": (220, 40, 40),
    "green": (40, 170, 60),
    "blue": (40, 80, 220),
    "yellow": (240, 210, 30),
    "purple": (140, 50, 180),
}
NUMBERS = ("a", "two", "three", "four")
CELLS = ((16, 16), (48, 16), (16, 48), (48, 48))
# The cells that the first and the second object of a relation may take.
RELATIONS = {
    "above": ((0, 2), (1, 3)),
    "below": ((2, 0), (3, 1)),
    "to the left of": ((0, 1), (2, 3)),
    "to the right of": ((1, 0), (3, 2)),
}


@dataclass(frozen=True)
class Figure:
    colour: str
    shape: str
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class Scene:
    caption: str
    figures: tuple[Figure, ...]


def random_scene(rng: Random) -> Scene:
    kinds = rng.sample([(colour, shape) for colour in COLOURS for shape in SHAPES], 2)
    cells: list[int]
    if rng.random() < 0.25:
        counts, joint = [1, 1], rng.choice(list(RELATIONS))
        cells = list(rng.choice(RELATIONS[joint]))
    else:
        total, joint = rng.randint(1, 4), "and"
        first = rng.randint(1, total)
        counts = [count for count in (first, total - first) if count]
        cells = rng.sample(range(4), total)

    groups = list(zip(counts, kinds, strict=False))
    phrases = [f"{NUMBERS[n - 1]} {colour} {shape}{'s' * (n > 1)}" for n, (colour, shape) in groups]
    caption = (
        rng.choice(("", "", "a picture of ", "an image of "))
        + f" {joint} ".join(phrases)
        + rng.choice(("", "", " on a white background"))
        + rng.choice(("", "."))
    )
    members = [kind for count, kind in groups for _ in range(count)]
    return Scene(
        caption, tuple(_place(*kind, cell, rng) for kind, cell in zip(members, cells, strict=True))
    )


def _place(colour: str, shape: str, cell: int, rng: Random) -> Figure:
    x, y = (centre + rng.uniform(-2, 2) for centre in CELLS[cell])
    return Figure(colour, shape, x, y, rng.uniform(10, 12))


def render(figures: tuple[Figure, ...]) -> Image.Image:
    scale = 4  # Drawn large and reduced, for smooth edges.
    image = Image.new("RGB", (SIZE * scale, SIZE * scale), "white")
    pen = ImageDraw.Draw(image)
    for figure in figures:
        x, y, r = figure.x * scale, figure.y * scale, figure.radius * scale
        fill = COLOURS[figure.colour]
        if figure.shape == "circle":
            pen.ellipse((x - r, y - r, x + r, y + r), fill)
        elif figure.shape == "square":
            pen.rectangle((x - r, y - r, x + r, y + r), fill)
        else:
            pen.polygon([(x, y - r), (x + r, y + r), (x - r, y + r)], fill)
    return image.reduce(scale)
