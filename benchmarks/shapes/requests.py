"""Prompts about shapes in the wordings that people use, each with what a right image holds."""

from collections import Counter
from dataclasses import dataclass
from itertools import cycle
from random import Random

from PIL import Image

from benchmarks.shapes.checker import inventory, read_figures
from benchmarks.shapes.world import COLOURS, NUMBERS, SHAPES


@dataclass(frozen=True)
class Group:
    count: int
    colour: str
    shape: str

    def __format__(self, style: str) -> str:
        noun = self.shape + "s" * (self.count > 1)
        number = NUMBERS[self.count - 1]
        collective = ("a single", "a pair of", "a trio of")[self.count - 1]
        return {
            "": f"{number} {self.colour} {noun}",
            "digit": f"{self.count} {self.colour} {noun}",
            "in": f"{number} {noun} in {self.colour}",
            "that": f"{number} {noun} that {'are' if self.count > 1 else 'is'} {self.colour}",
            "coloured": f"{number} {noun} colored {self.colour}",
            "group": f"{collective} {self.colour} {noun}",
        }[style]


@dataclass(frozen=True)
class Request:
    """`relation` is where the first group lies against the second, if the prompt says."""

    prompt: str
    groups: tuple[Group, ...]
    relation: str | None
    plain: bool

    @property
    def caption(self) -> str:
        """The request as the model's training captions would word it."""
        joint = {None: "and", "left": "to the left of", "right": "to the right of"}
        return f" {joint.get(self.relation, self.relation)} ".join(map(format, self.groups))

    def is_met_by(self, image: Image.Image) -> bool:
        figures = read_figures(image)
        if inventory(figures) != Counter({(g.colour, g.shape): g.count for g in self.groups}):
            return False
        if not self.relation:
            return True
        first, second = (
            next(f for f in figures if (f.colour, f.shape) == (g.colour, g.shape))
            for g in self.groups
        )
        lead = {"above": second.y - first.y, "left": second.x - first.x}
        lead |= {"below": -lead["above"], "right": -lead["left"]}
        return lead[self.relation] > first.radius


# A wording, and the relation that it states.
PLAIN = [
    ("{a}", None),
    ("a picture of {a} and {b}", None),
    ("{a} above {b}", "above"),
    ("{a} and {b} on a white background", None),
    ("an image of {a} to the left of {b}", "left"),
]
TUNING = [
    ("please draw me {a} and {b}", None),
    ("{a:digit} and {b:digit}", None),
    ("Hey, can I get {a} sitting over {b}?", "above"),
    ("{a:in}, plus {b:in}", None),
    ("minimalist flat vector art, {a}, clean, high quality", None),
    ("I'd love to see {a:group} for my slides", None),
    ("generate {a} next to {b}, thank you", None),
    ("There is a white page with {a:that} on it.", None),
    ("Could you sketch {a} and {b} for me?", None),
    ("{a:digit}, {b:digit}", None),
    ("we need an icon showing {a}", None),
    ("make a simple drawing where {a} is placed above {b}", "above"),
    ("{a:coloured} together with {b:coloured}", None),
    ("geometric poster, {a} and {b}, bold, crisp edges, 4k", None),
    ("For a kids' worksheet: {a:digit}. Keep it simple!", None),
    ("Draw {a} below {b}, please.", "below"),
    ("{a:group} along with {b:group}", None),
    ("hi! just {a:in}, if you can", None),
    ("My logo should have {a} and also {b}.", None),
    ("Render {a} positioned to the right of {b}", "right"),
    ("{a:digit}", None),
    ("Imagine {a:that}, and then add {b}", None),
    ("a simple flashcard with {a} beside {b}", None),
]
# Whoever has read results on these should move them to TUNING, and write new ones of each kind.
HELD_OUT = [
    ("Would you mind painting {a} and {b}?", None),
    ("{a:digit} + {b:digit}", None),
    ("the team wants a badge featuring {a}", None),
    ("create a basic illustration in which {a} sits above {b}", "above"),
    ("{a:coloured} as well as {b:coloured}", None),
    ("abstract print, {a} and {b}, vivid, sharp lines, 8k", None),
    ("For my maths lesson: {a:digit}. Make it neat!", None),
    ("Show {a} underneath {b}, thanks a lot.", "below"),
    ("{a:group} accompanied by {b:group}", None),
    ("hello, only {a:in} would be great", None),
    ("Our banner must contain {a} and then {b}.", None),
    ("Depict {a} located to the right of {b}", "right"),
    ("{a:digit}.", None),
    ("Start with {a:that}, and after that put in {b}", None),
    ("a plain postcard with {a} alongside {b}", None),
]


def requests(held_out: bool) -> list[Request]:
    """60 held-out prompts or 32 to tune on. Every fourth is plain; they share no other wording."""
    taken = set() if not held_out else {request.prompt for request in requests(held_out=False)}
    rng = Random(2 * held_out)
    plain, varied = cycle(PLAIN), cycle(HELD_OUT if held_out else TUNING)
    made = []
    for index in range(60 if held_out else 32):
        is_plain = index % 4 == 0
        wording, relation = next(plain if is_plain else varied)
        while (request := _fill(wording, relation, is_plain, rng)).prompt in taken:
            pass
        taken.add(request.prompt)
        made.append(request)
    return made


def _fill(wording: str, relation: str | None, plain: bool, rng: Random) -> Request:
    kinds = rng.sample([(colour, shape) for colour in COLOURS for shape in SHAPES], 2)
    first = rng.randint(1, 3)
    counts = [1, 1] if relation else [first, rng.randint(1, min(2, 4 - first))]
    a, b = (Group(count, *kind) for count, kind in zip(counts, kinds, strict=True))
    return Request(wording.format(a=a, b=b), (a, b) if "{b" in wording else (a,), relation, plain)
