"""A simulated generator, judge and agent, which stand at the ports and know the truth.

A prompt has a sentence for each three questions. A rewording names its tactic in the sentence, with
eight letters of its own and then any instruction's mark. A picture carries its text and seed.
All randomness is a hash, so nothing depends on the order.
"""

import json
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from random import Random
from statistics import NormalDist, fmean
from string import ascii_lowercase
from typing import Self

import numpy as np
import yaml
from PIL import Image
from pydantic import BaseModel, Field
from scipy.special import expit

from benchmarks.scripted import Script, field_of, sentences
from genpilot.agents.roles import TACTICS
from genpilot.configs.settings import SEATS
from genpilot.picture import Picture
from genpilot.ports import ChatRequest, Models, Sample
from genpilot.records import PLAIN, Frame

WORLDS = Path(__file__).with_name("worlds")
KINDS = ("count", "relation", "attribute", "object")
SUITED = {k: [n for n, t in TACTICS.items() if k in t.kinds or not t.kinds] for k in KINDS}
SENTENCE = re.compile(
    r"(Scene p(\d+) part s(\d+) shows some plain things)(?:, by (.+) as (\w+))?\."
)
BLANK = Picture.of(Image.new("RGB", (8, 8))).png
NORMAL = NormalDist()
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(31)


class Laws(BaseModel, frozen=True, extra="forbid"):
    """A world's file. `docs/benchmarks.md` explains the keys."""

    questions: int = Field(default=3, ge=1)
    mean: float = 3.3
    spread: float = 2.3
    shift: float = 0.8
    wording: float = 1.0
    best_shift: float | None = None
    seed_sharing: float = Field(default=0.3, ge=0, le=1)
    separation: float = 2.26
    question_bias: float = 0.4
    text_bias: float = 0.3
    image_noise: float = 0.866
    sharpness: float = 3
    shared: float = Field(default=0, ge=0, le=1)
    instruction_spread: float = 0
    unmoved_kind: str | None = None
    # These break what the search assumes.
    lumpy: bool = False
    seeded: bool = True
    later_shift: float | None = None
    seed_variety: float = Field(default=1, gt=0, le=1)
    together: float = Field(default=0, ge=0, lt=1)

    @classmethod
    def read(cls, name: str) -> Self:
        path = Path(name) if Path(name).is_file() else WORLDS / f"{name}.yaml"
        return cls.model_validate(yaml.safe_load(path.read_bytes()) or {})


def mix(share: float, one: float, other: float) -> float:
    """Of two standard normals: a third, with this share of its variance from the first."""
    return math.sqrt(share) * one + math.sqrt(1 - share) * other


@dataclass(frozen=True)
class Truth:
    laws: Laws
    seed: int
    prompts: int

    def normal(self, *parts: object) -> float:
        digest = blake2b(repr((self.seed, parts)).encode(), digest_size=6).digest()
        return NORMAL.inv_cdf((int.from_bytes(digest) + 0.5) / 2**48)

    def linked(self, question: int, *parts: object) -> float:
        own = self.normal(question, *parts)
        return mix(self.laws.together, self.normal(*parts), own) if self.laws.together else own

    def prompt(self, number: int) -> str:
        parts = range(-(-self.laws.questions // 3))
        return " ".join(f"Scene p{number} part s{part} shows some plain things." for part in parts)

    def kind(self, number: int, question: int) -> str:
        return KINDS[int(4 * NORMAL.cdf(self.normal("kind", number, question)))]

    def shift(self, number: int, kind: str, tactic: str) -> float:
        laws = self.laws
        if laws.best_shift is not None and tactic == self.best_tactic(kind):
            return laws.best_shift
        later = laws.later_shift is not None and number >= self.prompts / 2
        return laws.later_shift if later else laws.shift

    def best_tactic(self, kind: str) -> str:
        return SUITED[kind][int(len(SUITED[kind]) * NORMAL.cdf(self.normal("best", kind)))]

    @lru_cache(50_000)  # noqa: B019
    def bar(self, sentence: str, question: int) -> float:
        """The luck below which an image gets the question right."""
        laws, (_, number, _, tactic, mark) = self.laws, SENTENCE.match(sentence).groups()
        logit = laws.mean + laws.spread * self.linked(question, "logit", number)
        if tactic and (kind := self.kind(int(number), question)) != laws.unmoved_kind:
            logit += self.shift(int(number), kind, tactic)
            if instruction := mark[8:]:
                logit += laws.instruction_spread * self.normal("instruction", instruction)
            own = self.linked(question, "wording", sentence)
            logit += laws.wording * mix(laws.shared, self.linked(question, "shared", number), own)
        bar = NORMAL.inv_cdf(expit(np.clip(logit, -30, 30)))
        fixed = math.sqrt(1 - laws.seed_variety) * self.normal("fixed", sentence, question)
        return (bar - fixed) / math.sqrt(laws.seed_variety)

    def bars(self, text: str) -> list[float]:
        parts = sentences(text)
        return [self.bar(parts[question // 3], question) for question in range(self.laws.questions)]

    def chances(self, text: str) -> list[float]:
        return list(map(NORMAL.cdf, self.bars(text)))

    def value(self, text: str) -> float:
        """The chance that all questions are right, or with more than three, their mean chance."""
        if self.laws.questions > 3:
            return fmean(self.chances(text))
        share, bars = self.laws.together, self.bars(text)
        given = [
            math.prod(NORMAL.cdf((bar - share**0.5 * luck) / (1 - share) ** 0.5) for bar in bars)
            for luck in NODES
        ]
        return float(np.average(given, weights=WEIGHTS))

    def judged(self, judge: str, text: str) -> float:
        """The share of yes that a judge would give the text's images, over all seeds."""
        laws, parts, shares = self.laws, sentences(text), []
        noise = laws.image_noise * math.sqrt(laws.seed_variety)
        for question, chance in enumerate(self.chances(text)):
            bias = self.bias(judge, parts[question // 3], question)
            wrong, right = (NORMAL.cdf((bias + s * laws.separation) / noise) for s in (-0.5, 0.5))
            shares.append(wrong + chance * (right - wrong))
        return fmean(shares)

    @lru_cache(50_000)  # noqa: B019
    def bias(self, judge: str, sentence: str, question: int) -> float:
        """The part of the judge's signal that is the same on every image of a wording."""
        laws, number = self.laws, SENTENCE.match(sentence)[2]
        alike = laws.image_noise * math.sqrt(1 - laws.seed_variety)
        return (
            0.4
            + laws.question_bias * self.normal(judge, number, question)
            + laws.text_bias * self.normal(judge, sentence, question)
            + alike * self.normal(judge, "alike", sentence, question)
        )

    def signal(self, judge: str, text: str, seed: int, question: int) -> float:
        laws, sentence = self.laws, sentences(text)[question // 3]
        number = SENTENCE.match(sentence)[2]
        shared, own = self.linked(question, number, seed), self.linked(question, text, seed)
        right = mix(laws.seed_sharing * laws.seeded, shared, own) < self.bar(sentence, question)
        noise = math.sqrt(laws.seed_variety) * self.normal(judge, text, seed, question)
        bias = self.bias(judge, sentence, question)
        return laws.separation * (right - 0.5) + bias + laws.image_noise * noise


class Lumpy(Truth):
    """It shares no form with the evidence model. Faults are lumps, and the judge has blind spots.

    Of the requirements, 70% are nearly always met, and a rewrite breaks one in fifty of those; 12%
    are misread, and three rewrites in five cure them; 12% are luck; 6% are beyond the generator.
    The judge always says yes to 12% of the questions and no to 4%. On the rest it is sure, and
    right 92% of the time.
    """

    def uniform(self, *parts: object) -> float:
        return NORMAL.cdf(self.normal(*parts))

    @lru_cache(50_000)  # noqa: B019
    def bar(self, sentence: str, question: int) -> float:
        _, number, _, reworded, _ = SENTENCE.match(sentence).groups()
        sort = self.uniform("sort", number, question)
        luck = self.uniform("wording", sentence, question) if reworded else 1
        if sort < 0.70:
            return NORMAL.inv_cdf(0.3 if luck < 0.02 else 0.98)
        if sort < 0.82:
            return NORMAL.inv_cdf(0.92 if luck < 0.6 else 0.15)
        level = 0.4 + 0.4 * self.uniform("level", number, question)
        return NORMAL.inv_cdf(level if sort < 0.94 else 0.05)

    def signal(self, judge: str, text: str, seed: int, question: int) -> float:
        sentence = sentences(text)[question // 3]
        if (sight := self.uniform("sight", SENTENCE.match(text)[2], question)) < 0.16:
            return 2.0 if sight < 0.12 else -2.0
        right = self.normal("image", text, seed, question) < self.bar(sentence, question)
        return 2.0 if right == (self.uniform(judge, text, seed, question) < 0.92) else -2.0

    def judged(self, judge: str, text: str) -> float:
        number, shares = SENTENCE.match(text)[2], []
        for question, chance in enumerate(self.chances(text)):
            sight = self.uniform("sight", number, question)
            shares.append(float(sight < 0.12) if sight < 0.16 else 0.08 + 0.84 * chance)
        return fmean(shares)


def truth_of(laws: Laws, seed: int, prompts: int) -> Truth:
    return (Lumpy if laws.lumpy else Truth)(laws, seed, prompts)


class World(Script):
    """The auditor's seat has a judge of the same quality, with biases of its own."""

    def __init__(self, truth: Truth, judge: str = "judge") -> None:
        super().__init__(seeded=truth.laws.seeded, keeps_log=False)
        self.truth, self._judge = truth, judge

    def models(self) -> Models:
        return Models(self, dict.fromkeys(SEATS, self) | {"auditor": World(self.truth, "auditor")})

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        return Picture(BLANK + json.dumps([text, seed]).encode())

    def sample(self, request: ChatRequest, index: int) -> Sample:
        if request.role != "answer":
            return super().sample(request, index)
        text, seed = json.loads(request.picture.png[len(BLANK) :])
        question = int(re.search(r"q(\d+)", request.turns[-1])[1])
        logit = self.truth.signal(self._judge, text, seed, question) * self.truth.laws.sharpness
        odds = tuple((word, -np.logaddexp(0, x)) for word, x in (("yes", -logit), ("no", logit)))
        known = request.logprobs and math.isfinite(logit)
        return Sample("yes" if logit > 0 else "no", first_token=odds if known else ())

    def say(self, request: ChatRequest, turn: str, random: Random) -> object:
        match request.role:
            case "question":
                found = map(SENTENCE.match, sentences(field_of(turn, "Text")))
                return {"requirements": [row for part in found for row in self._asked(part)]}
            case "refine":
                tactic = re.search(r"^Tactic, (.+?):", turn, re.MULTILINE)[1]
                return {"text": self._reworded(field_of(turn, "Text"), tactic, "", random)}
            case "rewrite":
                return {"text": self.instructed(field_of(turn, "Text"), turn.splitlines()[0])}
            case "rate":
                right = 1 - turn.count('" no') / self.truth.laws.questions
                points = round(12 * right)
                aspects = "attribute", "relation", "background"
                return {name: 1 + (points + place) // 3 for place, name in enumerate(aspects)}
        return super().say(request, turn, random)

    def _asked(self, part: re.Match[str]) -> list[dict[str, object]]:
        number, first = int(part[2]), 3 * int(part[3])
        return [
            {
                "id": question + 1,
                "span": part[0],
                "kind": self.truth.kind(number, question),
                "question": f"Is q{question} right?",
                "parents": [],
            }
            for question in range(first, min(first + 3, self.truth.laws.questions))
        ]

    def instructed(self, prompt: str, instruction: str) -> str:
        """At temperature 0, the same instruction gives the same text."""
        mark = "".join(Random(instruction).choices(ascii_lowercase, k=6))
        return self._reworded(prompt, None, mark, Random(f"{self.truth.seed} {mark}"))

    def _reworded(self, text: str, tactic: str | None, suffix: str, random: Random) -> str:
        """A blind rewrite takes any tactic that suits the sentence's first question."""
        reworded = []
        for part in map(SENTENCE.match, sentences(text)):
            own = Random(f"{random.random()} {part[0]}")
            name = tactic or own.choice(SUITED[self.truth.kind(int(part[2]), 3 * int(part[3]))])
            letters = "".join(own.choices(ascii_lowercase, k=8))
            reworded.append(f"{part[1]}, by {name} as {letters}{suffix}.")
        return " ".join(reworded)
