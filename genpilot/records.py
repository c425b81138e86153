"""The nouns of the method, as the journal stores them."""

import hashlib
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

Aspect = Literal["attribute", "relation", "background"]
Branch = Literal["questions", "caption", "both"]
ImageKind = Literal["before", "after", "memory", "other"]
Purpose = Literal["search", "confirmation", "evaluation"]
Seat = Literal["agent", "captioner", "judge", "refiner"]
Status = Literal["improved", "already_good", "no_gain"]
StopReason = Literal["passed", "stalled", "rounds", "budget"]

ORIGINAL = 0  # The user's own prompt is the first candidate.
RESTATEMENT = "restatement"  # The tactic that writes a segment anew from its questions.


def key_of(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()[:32]


class Record(BaseModel, frozen=True, extra="forbid"):
    pass


class Segment(Record, frozen=True):
    """An exact span of the prompt: `prompt[start:end] == text`."""

    text: str
    start: int
    end: int


class Question(Record, frozen=True):
    """A yes-or-no question to which a right image answers yes."""

    text: str
    segment: int
    aspect: Aspect


class Finding(Record, frozen=True):
    """One branch's report of an error, before the two are integrated (equations 2 to 4)."""

    question: Question
    explanation: str
    branch: Literal["questions", "caption"]


class Error(Record, frozen=True):
    """Something that the original prompt's images get wrong, and the question that detects it."""

    question: int
    pattern: str
    explanation: str
    branch: Branch


class Candidate(Record, frozen=True):
    """A text for the generator. `pieces` is its wording of each editable span of the original."""

    id: int
    round: int
    text: str
    pieces: tuple[str, ...]
    parent: int | None = None
    edited: int | None = None
    tactic: str | None = None
    rejection: str | None = None


class Score(Record, frozen=True):
    """One image of one candidate, judged against the original prompt.

    `answers` has P(yes) for each question. Without a judgement it is empty, `value` is None
    and `missing` has the kind of fault.
    """

    candidate: int
    round: int
    purpose: Purpose
    seed: int
    image: str | None = None
    answers: tuple[float, ...] = ()
    ratings: tuple[int, ...] = ()
    value: float | None = None
    missing: str | None = None


class Cluster(Record, frozen=True):
    round: int
    members: tuple[int, ...]
    prior: float
    likelihood: float
    posterior: float


class Memory(Record, frozen=True):
    """Equation 10: a sampled prompt with its image, its score and a summary of its errors."""

    round: int
    candidate: int
    image: str
    score: float
    summary: str


class Confirmation(Record, frozen=True):
    """The test of the winner against the original on fresh seeds."""

    test: Literal["paired", "unpaired"]
    samples: int
    gain: float
    standard_error: float
    p_value: float
    passed: bool


class Usage(Record, frozen=True):
    """What one role cost. `cached_tokens` are among `input_tokens`."""

    requests: int = 0
    images: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


class KeptImage(Record, frozen=True):
    kind: ImageKind
    name: str
    candidate: int
    seed: int


class Result(Record, frozen=True):
    """How a search ended. `candidate` is the text that the user gets.

    `fixed_in` has, for each error, the round that fixed it, or None.
    """

    status: Status
    candidate: int
    score_before: float
    score_after: float
    stop_reason: StopReason
    confirmation: Confirmation | None
    fixed_in: tuple[int | None, ...]
    images: tuple[KeptImage, ...]


class Failure(Record, frozen=True):
    kind: str
    message: str


class Work(BaseModel, extra="forbid"):
    """What the journal holds for one prompt, whatever is being done with it."""

    version: Literal[1] = 1
    prompt: str
    usage: dict[str, Usage] = {}
    failure: Failure | None = None

    @property
    def key(self) -> str:
        return key_of(self.prompt)

    @property
    def cost(self) -> Usage:
        return sum(self.usage.values(), Usage())


class SearchState(Work):
    """All that is known of one prompt's search. It can go on from here after any checkpoint."""

    overflow: int = 0
    segments: list[Segment] = []
    objects: list[str] = []
    questions: list[Question] = []
    caption: str | None = None
    findings: list[Finding] = []
    errors: list[Error] = []
    candidates: list[Candidate] = []
    scores: list[Score] = []
    clusters: list[Cluster] = []
    memory: list[Memory] = []
    leaders: list[int] = []  # The best candidate after the diagnosis and after each round.
    answered_by: set[Literal["logprobs", "words"]] = set()
    result: Result | None = None

    @property
    def rounds(self) -> int:
        return max(len(self.leaders) - 1, 0)

    @property
    def best(self) -> Candidate:
        return self.candidates[self.leaders[-1]]

    def judged(self, candidate: int, purpose: Purpose = "search") -> list[Score]:
        return [
            score
            for score in self.scores
            if (score.candidate, score.purpose) == (candidate, purpose) and score.value is not None
        ]

    def score(self, candidate: int, purpose: Purpose = "search") -> float:
        """The mean score of a candidate that has one."""
        return fmean(values(self.judged(candidate, purpose)))

    def failing(self, candidate: int, threshold: float, purpose: Purpose = "search") -> list[int]:
        """The questions whose mean P(yes) over the candidate's images is too low, worst first."""
        answers = zip(*(score.answers for score in self.judged(candidate, purpose)), strict=True)
        means = sorted((fmean(column), question) for question, column in enumerate(answers))
        return [question for p_yes, question in means if p_yes < threshold]

    def worst(self, candidate: int) -> Score:
        return min(self.judged(candidate), key=lambda score: score.value or 0)


def values(scores: Iterable[Score]) -> Iterator[float]:
    return (score.value for score in scores if score.value is not None)


Benchmark = Literal["own", "dpg", "geneval"]
Side = Literal["original", "optimized"]
OVERALL = "average"


class BenchmarkQuestion(Record, frozen=True):
    """`parents` are the places, in the same list, of the questions that it depends on."""

    text: str
    category: str
    parents: tuple[int, ...] = ()


class Task(Record, frozen=True):
    """One prompt to evaluate. A shard holds its JSON where a search's shard holds the prompt."""

    benchmark: Benchmark
    prompt: str
    optimized_prompt: str
    questions: tuple[BenchmarkQuestion, ...]


class Tile(Record, frozen=True):
    """One evaluated image. A filtered one has no name and no answers."""

    side: Side
    index: int
    seed: int
    image: str | None
    answers: tuple[float, ...]


class EvaluationState(Work):
    tiles: list[Tile] = []
    rates: dict[Side, dict[str, float]] = {}  # From 0 to 1, by category and for OVERALL.

    @property
    def task(self) -> Task:
        return Task.model_validate_json(self.prompt)
