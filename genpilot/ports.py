"""What the search needs from the world, and the ways in which that can fail."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from genpilot.picture import Picture
from genpilot.records import PLAIN, Frame, Question, Seat, Usage, Work
from genpilot.redaction import without_credentials

Odds = tuple[tuple[str, float], ...]  # The likeliest tokens, with their log-probabilities.

HARMLESS = "a red circle"  # A prompt that every generator can draw.


class GenPilotError(Exception):
    """Its message is written for the user: the thing, the cause and the next step."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_credentials(message))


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


class Unsupported(PromptError):
    """The generator cannot draw with a row's own settings."""

    kind = "settings"

    def __init__(self, cause: str, setting: str) -> None:
        super().__init__(f"{cause} To leave that column out, add --set columns.{setting}=null.")


class NoImage(PromptError):
    """The generator answered, with nothing that may be scored."""


class Filtered(NoImage):
    """A safety checker withheld the image."""

    kind = "filtered"


class Blank(NoImage):
    kind = "blank"


class Repeated(NoImage):
    """The same text gave this very image on another seed."""

    kind = "repeated"


WITHHELD = (Filtered.kind, Blank.kind)  # Some filters answer with a black image.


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
    """If they are known: the odds of its first token, and of each that is a yes or a no."""

    text: str
    cut_off: bool = False
    first_token: Odds = ()
    answers: tuple[Odds, ...] = ()


def answer_in(token: str) -> str | None:
    """Yes or no, in any letter case, and with any marks of JSON around it."""
    word = token.strip(' \n\t",:').casefold()
    return word if word in ("yes", "no") else None


@dataclass(frozen=True)
class ChatReply:
    samples: tuple[Sample, ...]
    usage: Usage

    def __add__(self, other: "ChatReply") -> "ChatReply":
        return ChatReply(self.samples + other.samples, self.usage + other.usage)


class ChatModel(Protocol):
    """One that adds room for reasoning to each reply's limit has it as `reasoning_tokens`."""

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

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        """Raises `NoImage` if it has none to score; otherwise fails as `ChatModel` does."""


class JudgeModel(Protocol):
    async def answer(self, picture: Picture, questions: Sequence[Question]) -> list[float | None]:
        """P(yes) for each question, or None to leave it to the agent. Fails as `ChatModel` does."""


@dataclass(frozen=True)
class Models:
    """`judge` and `auditor` are the user's own. What they leave open goes to their seats.

    The check adds to `surveying` the seats that can answer all of an image's questions at once.
    """

    generator: ImageModel
    agents: Mapping[Seat, ChatModel]
    judge: JudgeModel | None = None
    auditor: JudgeModel | None = None
    surveying: set[Seat] = field(default_factory=set)


class Journal(Protocol):
    """Where one prompt's work outlives the process."""

    async def save(self, work: Work, pictures: Iterable[Picture]) -> None:
        """Store the pictures, then replace the stored work in one step."""

    async def picture(self, name: str) -> Picture:
        """A picture that was saved before."""
