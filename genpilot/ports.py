"""What the search needs from the world, and the ways in which that can fail."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import Any, Protocol

from PIL import Image

from genpilot.records import Question, Seat, Usage, Work


class GenPilotError(Exception):
    """Its message is written for the user: the thing, the cause and the next step."""


class UsageError(GenPilotError):
    """Bad arguments, settings or input, found before any work starts."""


class JobError(GenPilotError):
    """A fault that would strike any prompt, such as a dead server. It stops the job."""


class OutOfMemory(JobError):
    """A batch did not fit. It ends the job only if a single request does not fit."""


class PromptError(GenPilotError):
    """A fault of one prompt. It becomes a row in `failures/`, and the other prompts go on."""

    kind = "refused"


class TooLong(PromptError):
    kind = "too_long"


class Malformed(PromptError):
    kind = "malformed"


class Untested(PromptError):
    """A rewrite won the search, and too few of its images could be scored to decide."""

    kind = "untested"


class OverBudget(PromptError):
    """A request was not sent, since it could have passed the prompt's budget of tokens."""

    kind = "budget"


class Filtered(PromptError):
    """A safety checker withheld the image."""

    kind = "filtered"


@dataclass(frozen=True)
class Picture:
    png: bytes = field(repr=False)

    @classmethod
    def of(cls, image: Image.Image) -> "Picture":
        buffer = BytesIO()
        image.save(buffer, "PNG", compress_level=3)
        return cls(buffer.getvalue())

    @cached_property
    def name(self) -> str:
        return hashlib.sha256(self.png).hexdigest()[:32]

    def open(self, longest_side: int | None = None) -> Image.Image:
        image = Image.open(BytesIO(self.png)).convert("RGB")
        if longest_side:
            image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
        return image


@dataclass(frozen=True)
class ChatRequest:
    """`turns` alternate between user and assistant, and begin and end with the user.

    The picture leads the first turn, so that all requests about it share a prefix.
    """

    role: str
    turns: tuple[str, ...]
    reply_tokens: int
    picture: Picture | None = None
    schema: Mapping[str, Any] | None = None
    temperature: float = 0
    samples: int = 1
    seed: int | None = None
    logprobs: bool = False


@dataclass(frozen=True)
class Sample:
    """`first_token` has the log-probabilities of the likeliest first tokens, if known."""

    text: str
    cut_off: bool = False
    first_token: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class ChatReply:
    samples: tuple[Sample, ...]
    usage: Usage


class ChatModel(Protocol):
    async def complete(self, request: ChatRequest) -> ChatReply:
        """Return what the model said, well-formed or not. Many calls may be under way at once.

        Raises `PromptError` if this request cannot be served, and `JobError` if none can.
        """


class ImageModel(Protocol):
    @property
    def seeded(self) -> bool:
        """Whether images that share a seed start from the same noise."""

    async def spare_tokens(self, text: str) -> int:
        """How many more tokens the model would read. Negative if the text is past its limit."""

    async def draw(self, text: str, seed: int) -> Picture:
        """Raises `Filtered` for a withheld image; otherwise fails as `ChatModel` does."""


class JudgeModel(Protocol):
    async def answer(self, picture: Picture, questions: Sequence[Question]) -> list[float | None]:
        """P(yes) for each question, or None to leave it to the agent. Fails as `ChatModel` does."""


@dataclass(frozen=True)
class Models:
    """`judge` and `auditor` are the user's own. What they leave open goes to their seats."""

    generator: ImageModel
    agents: Mapping[Seat, ChatModel]
    judge: JudgeModel | None = None
    auditor: JudgeModel | None = None


class Journal(Protocol):
    """Where one prompt's work outlives the process."""

    async def save(self, work: Work, pictures: Iterable[Picture]) -> None:
        """Store the pictures, then replace the stored work in one step."""

    async def picture(self, name: str) -> Picture:
        """A picture that was saved before."""
