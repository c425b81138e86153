"""Prompts about shapes in the wordings that people use, each with what a right image holds."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import cycle
from random import Random

from PIL import Image

from benchmarks.shapes.checker import inventory, read_figures
from benchmarks.shapes.world import COLOURS, NUMBERS, SHAPES

# The last row of each is for the held-out prompts alone.
COUNT_WORDS = {
    "number": NUMBERS,
    "digit": ("1", "2", "3"),
    "be": ("is", "are", "are"),
    "group": ("a single", "a pair of", "a trio of"),
    "set": ("a lone", "a couple of", "a set of three"),
    "band": ("a solitary", "a duo of", "a triplet of"),
}
COLOUR_WORDS = {
    "colour": tuple(COLOURS),
    "shade": ("ruby", "jade", "sapphire", "canary", "plum"),
    "hue": ("crimson", "emerald", "cobalt", "lemon", "violet"),
    "tint": ("scarlet", "lime", "azure", "golden", "amethyst"),
}
NOUNS = {
    "noun": SHAPES,
    "figure": ("round dot", "square block", "triangle shape"),
    "piece": ("disc", "square tile", "triangular mark"),
    "patch": ("circular spot", "square panel", "triangular wedge"),
}


@dataclass(frozen=True)
class Group:
    count: int
    colour: str
    shape: str

    def __format__(self, style: str) -> str:
        """`style` is a phrase, in which each name of a row below stands for that row's word."""
        colour, shape = list(COLOURS).index(self.colour), SHAPES.index(self.shape)
        words = {name: row[self.count - 1] for name, row in COUNT_WORDS.items()}
        words |= {name: row[colour] for name, row in COLOUR_WORDS.items()}
        words |= {name: row[shape] + "s" * (self.count > 1) for name, row in NOUNS.items()}
        return " ".join(words.get(word, word) for word in (style or "number colour noun").split())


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
    ("Any chance you could whip up {a} and {b}?", None),
    ("{a:digit x colour noun} / {b:digit x colour noun}", None),
    ("a fridge magnet decorated with {a:set colour noun}", None),
    ("lay out a diagram so that {a} floats higher up than {b}", "above"),
    ("{a:number noun painted hue}, joined by {b:number noun painted colour}", None),
    ("bauhaus style, {a:number hue noun} and {b}, trending, ultra detailed", None),
    ("Counting exercise no. 4 needs {a:digit colour piece}. No clutter!", None),
    ("Put {a} beneath {b}, cheers.", "below"),
    ("{a:set colour noun} keeping company with {b:set colour noun}", None),
    ("good morning, all I am after is {a:number piece filled with colour}", None),
    ("The cover has to include {a:number colour piece}, and {b} too.", None),
    ("Arrange {a} on the left-hand side of {b}", "left"),
    ("{a:set hue piece}", None),
    ("First {a:number noun whose color is colour}; second, {b}", None),
    ("a wall sticker combining {a} with {b:number hue noun}", None),
    ("please draw me {a} and {b}", None),
    ("{a:digit colour noun} and {b:digit colour noun}", None),
    ("Hey, can I get {a} sitting over {b}?", "above"),
    ("{a:number noun in shade}, plus {b:number noun in shade}", None),
    ("minimalist flat vector art, {a:number colour figure}, clean, high quality", None),
    ("I'd love to see {a:group colour noun} for my slides", None),
    ("generate {a:number shade noun} next to {b}, thank you", None),
    ("There is a white page with {a:number noun that be colour} on it.", None),
    ("the team wants a badge featuring {a:group shade figure}", None),
    ("make a simple drawing where {a} is placed above {b}", "above"),
    ("{a:number noun colored colour} together with {b:number figure colored colour}", None),
    ("abstract print, {a} and {b}, vivid, sharp lines, 8k", None),
    ("For a kids' worksheet: {a:digit colour figure}. Keep it simple!", None),
    ("Draw {a} below {b}, please.", "below"),
    ("{a:group colour noun} along with {b:group shade noun}", None),
    ("Imagine {a:number noun that be colour}, and then add {b}", None),
]
# Whoever has read results on these should write new ones, with new last rows of words.
HELD_OUT = [
    ("Would you mind sketching {a} as well as {b}?", None),
    ("inventory - {a:digit colour noun}; {b:digit colour noun}", None),
    ("a coffee mug print that carries {a:band colour noun}", None),
    ("stack things up, with {a} perched atop {b}", "above"),
    ("{a:number noun dyed tint}, accompanied by {b:number noun dyed colour}", None),
    ("swiss poster design, {a:number tint noun} and {b}, award winning, crisp", None),
    ("Tomorrow's flashcard calls for {a:digit colour patch}. Nothing fancy!", None),
    ("Tuck {a} underneath {b}, ta.", "below"),
    ("{a:band colour noun} hanging out with {b:band colour noun}", None),
    ("hello there, my nephew keeps asking for {a:number patch shaded in colour}", None),
    ("Our logo ought to contain {a:number colour patch}, not forgetting {b}.", None),
    ("Position {a} further left than {b}", "left"),
    ("{a:band tint patch}", None),
    ("Start with {a:number noun inked in colour}, and finish with {b}", None),
    ("a greeting card mixing {a} and {b:number tint noun}", None),
]
# For the demo's own agent, which knows no synonyms. Its templates were tuned on other wordings.
EVERYDAY = [
    ("Is it possible to get {a} and {b}?", None),
    ("{a:number noun in colour} and {b}", None),
    ("only {a}, that's all", None),
    ("Our teacher asked for {a} and {b}.", None),
    ("{a:digit colour noun} with {b:digit colour noun}", None),
    ("an image of {a} and {b}", None),
    ("hi, sketch {a} when you have time", None),
    ("a small card showing {a} and {b}", None),
    ("I want {a:number noun that be colour} as well as {b}", None),
    ("Let's try {a:group colour noun}, cheers!", None),
]


def everyday_requests() -> list[Request]:
    rng = Random(4)
    return [_fill(wording, relation, False, rng) for wording, relation in EVERYDAY]


def requests(held_out: bool, count: int = 0, besides: Collection[str] = ()) -> list[Request]:
    """60 held-out prompts or 44 to tune on. Every fourth is plain; they share no other wording."""
    taken = (
        set(besides) if not held_out else {request.prompt for request in requests(held_out=False)}
    )
    rng = Random(2 * held_out)
    plain, varied = cycle(PLAIN), cycle(HELD_OUT if held_out else TUNING)
    made = []
    for index in range(count or (60 if held_out else 44)):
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
