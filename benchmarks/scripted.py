"""Stand-in models that follow a script, for tests and for benchmarks of the machinery.

The generator writes its text and seed into the pixels, and the agent reads them back. Each
sentence of a prompt is a segment. One that holds FAULT is drawn wrong until it holds FIX too.
"""

import json
import math
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from random import Random

from PIL import Image

from genpilot.configs.settings import SEATS, Settings
from genpilot.picture import Picture
from genpilot.ports import ChatReply, ChatRequest, Models, Sample
from genpilot.records import PLAIN, Frame, Usage

FAULT, FIX = "tricky", "plainly"
FILLERS = ("softly", "gently", "calmly", "neatly", "quietly", "sharply", "boldly", "warmly")
DETAILS = ("visible", "whole", "sharp")
SIDE = 64
# Settings for stand-ins. Models with an address need no hardware here; this one is never called.
STAND_INS = {
    f"{name}.{key}": value
    for name in ("generator", "agent")
    for key, value in {"model": "scripted", "base_url": "http://127.0.0.1:9/v1"}.items()
}


_SCRIPTS: dict[int, "Script"] = {}


def _script(identity: int) -> "Script":
    return _SCRIPTS[identity]


def paint(text: str, seed: int) -> Picture:
    data = json.dumps([text, seed]).encode().ljust(SIDE * SIDE * 3)
    return Picture.of(Image.frombytes("RGB", (SIDE, SIDE), data))


@lru_cache(1024)
def painted(picture: Picture) -> tuple[str, int]:
    data = picture.open().tobytes()
    return tuple(json.loads(data)) if data.startswith(b"[") else ("", 0)


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) ", text.strip())


def subject(sentence: str) -> str:
    """A sentence is about its third word, as in "A tricky kite flies"."""
    return (re.findall(r"\w+", sentence) or ["scene"])[:3][-1]


def faithful(text: str, seed: int, question: str) -> float:
    about = [sentence for sentence in sentences(text) if f" {subject(sentence)} " in question]
    wrong = any(FAULT in sentence and FIX not in sentence for sentence in about)
    return (0.05 if wrong and DETAILS[0] in question else 0.93) + Random(seed).uniform(0, 0.04)


def embellish(piece: str, random: Random) -> str:
    """Each sentence gains the same few words, which three times in five hold the fix."""
    words = random.sample(FILLERS, 2) + [FIX] * (random.random() < 0.6)
    return " ".join(f"{sentence.rstrip('.')}, {' '.join(words)}." for sentence in sentences(piece))


def requirement(number: int, sentence: str, detail: str) -> dict[str, object]:
    question = f"Is the {subject(sentence)} {detail}?"
    return {
        "id": number,
        "span": sentence,
        "kind": "attribute",
        "question": question,
        "parents": [],
    }


def agrees(question: str) -> float:
    """Any text is faithful. A term is a name if it has a capital, a digit or an odd spelling."""
    term = re.search(r', is (".*") a proper name', question)
    return 0.01 if term and not re.search(r"[A-Z\d_]|[^aeiouy\W]{3}\b", term[1]) else 0.99


def field_of(turn: str, name: str) -> str:
    return json.loads(re.findall(rf'^{name}: (".*")$', turn, re.MULTILINE)[-1])


@dataclass
class Script:
    """Both models. `requests` and `drawn` list what they were asked, if `keeps_log`."""

    p_yes: Callable[[str, int, str], float] = faithful
    propose: Callable[[str, Random], str] = embellish
    questions: int = 1
    word_limit: int = 1_000
    seeded: bool = True
    keeps_log: bool = True
    requests: list[ChatRequest] = field(default_factory=list)
    drawn: list[tuple[str, int]] = field(default_factory=list)

    def __reduce__(self) -> tuple[Callable[[int], "Script"], tuple[int]]:
        """Beam pickles a job even to run it in this process. The copy must be this very script."""
        _SCRIPTS[id(self)] = self
        return _script, (id(self),)

    def models(self) -> Models:
        return Models(self, dict.fromkeys(SEATS, self))

    @asynccontextmanager
    async def open(self, settings: Settings) -> AsyncIterator[Models]:
        yield self.models()

    async def spare_tokens(self, text: str) -> int:
        return self.word_limit - len(text.split())

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        self.drawn += [(text, seed)] * self.keeps_log
        return paint(text, seed)

    async def complete(self, request: ChatRequest) -> ChatReply:
        return self.reply(request)

    def reply(self, request: ChatRequest) -> ChatReply:
        self.requests += [request] * self.keeps_log
        samples = tuple(self.sample(request, index) for index in range(request.samples))
        return ChatReply(samples, Usage(input_tokens=100, cached_tokens=60, output_tokens=5))

    def sample(self, request: ChatRequest, index: int) -> Sample:
        turn = request.turns[-1]
        if request.role == "survey":
            return self.survey(request, re.findall(r'^\d+\. (".*")$', turn, re.MULTILINE))
        if request.role not in ("answer", "guard", "screen", "term"):
            # At temperature 0 every request has one seed, and a model's reply follows its text.
            asked = turn if request.role == "rewrite" else ""
            said = self.say(request, turn, Random(f"{request.seed} {index}{asked}"))
            return Sample(said if isinstance(said, str) else json.dumps(said))
        p_yes = self.sees(request.picture, turn) if request.picture else agrees(turn)
        odds = ((" Yes", math.log(p_yes)), ("no", math.log(1 - p_yes)))
        return Sample("Yes" if p_yes > 0.5 else "No", first_token=odds if request.logprobs else ())

    def survey(self, request: ChatRequest, quoted: list[str]) -> Sample:
        chances = [self.sees(request.picture, json.loads(question)) for question in quoted]
        said = {str(n): "yes" if p_yes > 0.5 else "no" for n, p_yes in enumerate(chances, 1)}
        odds = tuple((("yes", math.log(p)), ("no", math.log(1 - p))) for p in chances)
        return Sample(json.dumps(said), answers=odds if request.logprobs else ())

    def sees(self, picture: Picture, question: str) -> float:
        """Of an image that it did not paint, it sees only the colour in the middle."""
        if painted(picture)[0] or "circle" not in question:
            return self.p_yes(*painted(picture), question)
        image = picture.open()
        middle = image.getpixel((image.width // 2, image.height // 2))
        return 0.97 if ("red", "green", "blue")[middle.index(max(middle))] in question else 0.03

    def say(self, request: ChatRequest, turn: str, random: Random) -> object:
        match request.role:
            case "decompose":
                return {"openings": sentences(field_of(turn, "Prompt")), "keep": []}
            case "question":
                asked = product(sentences(field_of(turn, "Text")), DETAILS[: self.questions])
                return {"requirements": [requirement(n, *pair) for n, pair in enumerate(asked, 1)]}
            case "compare":
                return {"differences": []}
            case "integrate":
                label = {"explanation": "It is not there.", "pattern": "omission", "same_as": 0}
                return {"errors": [label] * turn.count(" No, by the ")}
            case "refine" | "rewrite":
                return {"text": self.propose(field_of(turn, "Text"), random)}
            case "apply":
                prompt = turn.split("\n\n", 1)[1]
                return f"{prompt.rstrip('.')}, {FIX}." if FAULT in prompt else prompt
            case "object":
                return {"reason": "It asks for something else."}
            case "merge":
                old, new = field_of(turn, "Old"), field_of(turn, "New")
                return {"text": field_of(turn, "Prompt").replace(old, new)}
            case "rate":
                return {
                    "attribute": max(1, 5 - 2 * turn.count('" no')),
                    "relation": 5,
                    "background": 5,
                }
            case "summarize":
                return {"summary": f"Checked, {turn.splitlines()[-1][:150]}"}
            case _:
                return "A scene with some things in it."
