"""The nouns of the method, as the journal stores them."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

Aspect = Literal["attribute", "relation", "background"]
Branch = Literal["questions", "caption", "both"]
ImageKind = Literal["before", "after", "memory", "other"]
Kind = Literal[
    "object", "count", "attribute", "relation", "absence", "lettering", "style", "setting"
]
Purpose = Literal["search", "confirmation", "evaluation", "audit"]
Seat = Literal["agent", "captioner", "judge", "refiner", "auditor", "rewriter"]
Source = Literal["logprobs", "words", "own"]
Stage = Literal["instruction", "tactic"]
Status = Literal["improved", "rewritten", "already_good", "no_gain"]
StopReason = Literal["passed", "settled", "stalled", "rounds", "budget", "fault"]

USUAL_SIDE = 1_024  # Of a generator whose own size is unknown.
ORIGINAL = 0  # The user's own prompt is the first candidate.
# Besides instructions and tactics, these write candidates. The last is the audit's.
EARLIER, REWRITER, FREE = "earlier run", "trained rewriter", "free rewrite"


class Record(BaseModel, frozen=True, extra="forbid"):
    pass


class Frame(Record, frozen=True):
    """What one image needs besides its text. What is None is left to the generator's settings."""

    negative_prompt: str | None = None
    aspect_ratio: str | None = None
    width: int | None = None
    height: int | None = None

    def size(self, width: int, height: int) -> tuple[int, int]:
        """Given the generator's own size, whose area an aspect ratio keeps."""
        if self.width and self.height:
            return self.width, self.height
        if not self.aspect_ratio:
            return width, height
        wide, high = map(float, self.aspect_ratio.split(":"))
        side, stretch = math.sqrt(width * height), math.sqrt(wide / high)
        step = 32 if side >= 512 else 16 if side >= 256 else 8  # What latents and patches divide.
        short = max(1, round(side / max(stretch, 1 / stretch) / step))
        long = round(short * max(wide / high, high / wide))
        return (long * step, short * step) if wide >= high else (short * step, long * step)

    @property
    def sized(self) -> str | None:
        """The setting that gives it a size, if any does."""
        return "size" if self.width else "aspect_ratio" if self.aspect_ratio else None

    def arguments(self, width: int | None, height: int | None) -> dict[str, Any]:
        """Those of `negative_prompt`, `width` and `height` that it sets."""
        own: dict[str, Any] = {"negative_prompt": self.negative_prompt}
        if self.sized:
            own["width"], own["height"] = self.size(width or USUAL_SIDE, height or USUAL_SIDE)
        return {name: value for name, value in own.items() if value}


PLAIN = Frame()


class RowSettings(Frame, frozen=True):
    """What a catalog's row says besides its prompt."""

    keep: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()

    @classmethod
    def load(cls, stored: str | None) -> "RowSettings | None":
        return cls.model_validate_json(stored) if stored else None

    @property
    def stored(self) -> str:
        """It is part of the row's key, so a setting that is added later must not change it."""
        return self.model_dump_json(exclude_defaults=True)


def key_of(prompt: str, settings: RowSettings | None = None) -> str:
    text = f"{prompt}\0{settings.stored}" if settings else prompt
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Item(NamedTuple):
    """One piece of work, as a shard holds it. `details` is JSON that only its job reads."""

    key: str
    prompt: str
    details: str | None = None

    @classmethod
    def of(cls, prompt: str, settings: RowSettings | None) -> "Item":
        """A catalog's row. Rows that agree in both share their work."""
        return cls(key_of(prompt, settings), prompt, settings.stored if settings else None)


class Segment(Record, frozen=True):
    """An exact span of the prompt: `prompt[start:end] == text`."""

    text: str
    start: int
    end: int


class Question(Record, frozen=True):
    """One requirement of the checklist, as a question to which a right image answers yes.

    `span` has the prompt's words that ask for it. One that the user added has no span and no
    segment. `parents` are the places of earlier questions, without which this one is moot.
    """

    text: str
    kind: Kind = "attribute"
    span: str | None = None
    segment: int | None = None
    parents: tuple[int, ...] = ()

    @property
    def aspect(self) -> Aspect:
        """Which of appendix B's three aspects it falls under."""
        if self.kind in ("style", "setting"):
            return "background"
        return "relation" if self.kind == "relation" else "attribute"


class Earlier(Record, frozen=True):
    """What an earlier run knew of a prompt. `keep` is None if that run looked for no terms.

    There are no `segments` if it never read the prompt, and a reviewer wrote the `rewrite`.
    """

    segments: tuple[Segment, ...]
    questions: tuple[Question, ...]
    keep: tuple[str, ...] | None
    rewrite: str | None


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


class Edit(Record, frozen=True):
    """A new wording of one segment, or if `segment` is None, of the whole prompt.

    `tactic` may also name an instruction, or another writer.
    """

    segment: int | None
    tactic: str
    text: str


class Candidate(Record, frozen=True):
    """A text for the generator: its parent's, with `edits`. `Result` explains the last two."""

    id: int
    round: int
    text: str
    parent: int | None = None
    proposer: str | None = None
    edits: tuple[Edit, ...] = ()
    rejection: str | None = None
    expected_gain: float | None = None
    p_better: float | None = None

    @property
    def tactic(self) -> str | None:
        return " + ".join(dict.fromkeys(edit.tactic for edit in self.edits)) or None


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

    @property
    def uncached(self) -> int:
        return self.tokens - self.cached_tokens

    def __add__(self, other: "Usage") -> "Usage":
        theirs = vars(other)
        return Usage(**{name: value + theirs[name] for name, value in vars(self).items()})


class KeptImage(Record, frozen=True):
    kind: ImageKind
    name: str
    candidate: int
    seed: int


class Result(Record, frozen=True):
    """How a search ended. `candidate` is the text that the user gets.

    `fixed_in` has, for each error, the round that fixed it, or None. `expected_gain` is in the
    share of the requirements that an image meets. Only the policy `evidence` has it and `p_better`.
    """

    status: Status
    reason: str
    candidate: int
    score_before: float
    score_after: float
    stop_reason: StopReason
    fixed_in: tuple[int | None, ...]
    images: tuple[KeptImage, ...]
    expected_gain: float | None = None
    p_better: float | None = None
    confirmed: bool = False


class Repair(Record, frozen=True):
    """A rewording that fixed a question, and by how much it raised the share of right images."""

    question: str
    tactic: str
    before: str
    after: str
    gain: float


class Trial(Record, frozen=True):
    """One arm of the pilot on one prompt, against its control on the same seeds.

    `differences` has, by question, how much more often the arm's images passed.
    """

    stage: Stage
    arm: str
    candidate: int
    differences: dict[int, float]


class AuditScores(Record, frozen=True):
    """The share of questions passed on each of the audit's seeds, by each of its three texts.

    `free` is None if no free rewrite could be scored. The prompt stands for `weight` prompts.
    """

    weight: float
    before: tuple[float, ...]
    free: tuple[float, ...] | None
    after: tuple[float, ...]


class Count(NamedTuple):
    """Of a text's `images` in which a question counted, so many passed it."""

    passed: int
    images: int

    @property
    def failed(self) -> int:
        return self.images - self.passed


class Failure(Record, frozen=True):
    kind: str
    message: str


class Work(BaseModel, extra="forbid"):
    """What the journal holds for one prompt, whatever is being done with it."""

    version: Literal[1, 2, 3] = 3
    prompt: str
    row_settings: RowSettings | None = None
    usage: dict[str, Usage] = {}
    failure: Failure | None = None
    declined: list[str] = []  # Texts that a reviewer of an earlier folder turned down.

    def is_declined(self, text: str) -> bool:
        return text.split() in [declined.split() for declined in self.declined]

    @property
    def key(self) -> str:
        return key_of(self.prompt, self.row_settings)

    @property
    def frame(self) -> Frame:
        return self.row_settings or PLAIN

    @property
    def cost(self) -> Usage:
        return sum(self.usage.values(), Usage())


class SearchState(Work):
    """All that is known of one prompt's search. It can go on from here after any checkpoint."""

    earlier: Earlier | None = None
    overflow: int = 0
    segments: list[Segment] = []
    keep: list[str] = []  # The terms that the agent found, which a rewrite must hold.
    questions: list[Question] = []
    caption: str | None = None
    findings: list[Finding] = []
    errors: list[Error] = []
    candidates: list[Candidate] = []
    scores: list[Score] = []
    clusters: list[Cluster] = []
    memory: list[Memory] = []
    leaders: list[int] = []  # The best candidate after the diagnosis and after each round.
    answered_by: set[Source] = set()
    result: Result | None = None
    generation: int = 0  # How many folders led to this one, each with seeds of its own.
    playbook: str | None = None  # The number of the launch whose pilot it follows.
    pilot_steps: int = 0
    trials: list[Trial] = []
    # What each instruction wrote: the original if it gave no other text that may be drawn.
    openings: dict[str, int] = {}
    analyzed: bool = False
    audit: AuditScores | None = None

    @property
    def seed_key(self) -> str:
        return f"{self.key}/{self.generation}" if self.generation else self.key

    @property
    def rounds(self) -> int:
        return max(len(self.leaders) - 1, 0)

    @property
    def best(self) -> Candidate:
        return self.candidates[self.leaders[-1]]

    def find(self, text: str) -> int | None:
        """The candidate that has this text, if any has."""
        return next((c.id for c in self.candidates if c.text.strip() == text.strip()), None)

    def drawn(self, candidate: int) -> list[Score]:
        """Its images in the pilot and the search, scored or not."""
        return [s for s in self.scores if (s.candidate, s.purpose) == (candidate, "search")]

    def judged(self, candidate: int) -> list[Score]:
        return [score for score in self.drawn(candidate) if score.value is not None]

    def score(self, candidate: int) -> float:
        """The mean score of a candidate that has one."""
        return fmean(values(self.judged(candidate)))

    def means(self, candidate: int) -> list[float]:
        """Each question's mean P(yes) over the candidate's images."""
        answers = (score.answers for score in self.judged(candidate))
        return list(map(fmean, zip(*answers, strict=True)))

    def failing(self, candidate: int, threshold: float) -> list[int]:
        """Its faults, and the questions that fail along with them, worst first."""
        means = sorted((p_yes, place) for place, p_yes in enumerate(self.means(candidate)))
        low = [place for p_yes, place in means if p_yes < threshold]
        return list(dict.fromkeys([*low, *self.faults(candidate, threshold)]))

    def counted(self, score: Score, threshold: float) -> dict[int, float]:
        """An image's answers by question. One that lacks the cat says nothing of its colour."""
        answers: dict[int, float] = {}
        lost: set[int] = set()
        for place, p_yes in enumerate(score.answers):
            if not (moot := lost.intersection(self.questions[place].parents)):
                answers[place] = p_yes
            if moot or p_yes < min(threshold, 0.5):
                lost.add(place)
        return answers

    def faults(self, candidate: int, threshold: float) -> list[int]:
        """The questions whose mean P(yes) is too low, on the answers that count. Worst first."""
        columns = defaultdict(list)
        for score in self.judged(candidate):
            for place, p_yes in self.counted(score, threshold).items():
                columns[place].append(p_yes)
        means = sorted((fmean(column), place) for place, column in columns.items())
        return [place for p_yes, place in means if p_yes < threshold]

    def count(self, candidate: int, question: int, threshold: float) -> Count:
        images = (self.counted(score, threshold) for score in self.judged(candidate))
        passes = [answers[question] >= threshold for answers in images if question in answers]
        return Count(sum(passes), len(passes))

    def segment_of(self, question: int) -> int | None:
        """The user's own questions are about the whole prompt, which may be a single segment."""
        return 0 if len(self.segments) == 1 else self.questions[question].segment

    def edit_of(self, candidate: Candidate, segment: int) -> Edit | None:
        """The latest edit that reworded a segment of the candidate, alone or with the whole."""
        if candidate.parent is None:
            return None
        own = (edit for edit in candidate.edits if edit.segment in (segment, None))
        return next(own, None) or self.edit_of(self.candidates[candidate.parent], segment)

    def wording(self, candidate: Candidate, segment: int | None) -> str | None:
        """How the candidate words a segment. None if it stems from a rewrite of the whole."""
        if segment is None:
            return candidate.text
        if edit := self.edit_of(candidate, segment):
            return None if edit.segment is None else edit.text
        return self.segments[segment].text

    def worst(self, candidate: int) -> Score:
        return min(self.judged(candidate), key=lambda score: score.value or 0)


def values(scores: Iterable[Score]) -> Iterator[float]:
    return (score.value for score in scores if score.value is not None)
