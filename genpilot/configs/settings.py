"""Every setting, with its default. `docs/configuration.md` describes them."""

import re
from collections.abc import Hashable, Mapping
from importlib.resources import files
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    StringConstraints,
    model_validator,
)

from genpilot.configs.playbook import Playbook
from genpilot.configs.rewriter import INSTRUCTION
from genpilot.records import Kind, Seat
from genpilot.redaction import redacted, secrets_in

SEATS: tuple[Seat, ...] = get_args(Seat)
JUDGES: tuple[Seat, ...] = ("judge", "auditor")
Offload = bool | Literal["layers"]
Share = Annotated[float, Field(gt=0, lt=1)]
Text = Annotated[str, StringConstraints(min_length=1, strip_whitespace=True)]
RoleName = Literal[
    "decompose",
    "question",
    "answer",
    "survey",
    "explain",
    "caption",
    "compare",
    "map",
    "integrate",
    "refine",
    "merge",
    "guard",
    "screen",
    "term",
    "object",
    "rate",
    "summarize",
    "rewrite",
    "instruct",
    "apply",
    "elaborate",
    "grade",
]

MAX_PROMPT_LENGTH = 8_000

# Marks a setting that decides how work is done, not what comes of it: it may change on a resume.
OPERATIONAL = object()
# Marks one that format 1 lacks. Unset, it must not change the names of evaluations.
ONLY_IF_SET = Field(exclude_if=lambda value: value is None)


def locate(path: str) -> str:
    """`builtin:NAME` is a file or folder that ships with the package. Other paths are as given."""
    if path.startswith("builtin:"):
        return str(files("genpilot.configs") / path.removeprefix("builtin:"))
    return path


def _endpoint(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must look like http://HOST:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("must hold no credentials or query; name the key with api_key_env")
    return url


def _importable(name: str) -> str:
    if not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise ValueError("must look like my_module:my_function")
    return name


class Section(BaseModel, frozen=True, extra="forbid", hide_input_in_errors=True):
    def identity(self) -> dict[str, Any]:
        """The settings that shape results."""
        plain = self.model_dump(mode="json")
        return {
            name: value.identity() if isinstance(value, Section) else plain[name]
            for name, value in self
            if name in plain and OPERATIONAL not in type(self).model_fields[name].metadata
        }


class ModelSettings(Section, frozen=True):
    """The user's own code if `factory` is set, an endpoint if `base_url` is, or else our own."""

    model: str = Field(min_length=1)
    factory: Annotated[Annotated[str, AfterValidator(_importable)] | None, ONLY_IF_SET] = None
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    options: dict[str, JsonValue] = {}
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], OPERATIONAL] = "auto"
    gpus: Annotated[tuple[NonNegativeInt, ...] | None, OPERATIONAL] = None
    base_url: Annotated[Annotated[str, AfterValidator(_endpoint)] | None, OPERATIONAL] = None
    api_key_env: Annotated[str | None, Field(pattern=r"^[A-Z_][A-Z0-9_]*$"), OPERATIONAL] = None
    api_key_secret: Annotated[
        str | None, Field(pattern=r"^projects/[^/]+/secrets/[^/]+/versions/[^/]+$"), OPERATIONAL
    ] = None
    timeout: Annotated[PositiveFloat, OPERATIONAL] = 180
    retries: Annotated[NonNegativeInt, OPERATIONAL] = 6
    max_outage: Annotated[NonNegativeFloat, OPERATIONAL] = 900
    max_requests: Annotated[PositiveInt, OPERATIONAL] = 128
    omit: Annotated[tuple[str, ...], OPERATIONAL] = ()
    hint: Annotated[str, OPERATIONAL] = ""

    def identity(self) -> dict[str, Any]:
        return dict(redacted(super().identity()))

    @property
    def secrets(self) -> list[str]:
        """Those that the user wrote into its options or its workflow."""
        return list(secrets_in(super().identity()))

    @property
    def loaded_here(self) -> bool:
        """Whether GenPilot fetches and runs the weights."""
        return not (self.base_url or self.factory)


class GeneratorSettings(ModelSettings, frozen=True):
    """What is left unset takes the diffusers pipeline's own default."""

    base: Annotated[str | None, ONLY_IF_SET] = None
    workflow: Annotated[dict[str, JsonValue] | None, ONLY_IF_SET] = None
    variant: str | None = None
    steps: PositiveInt | None = None
    guidance: float | None = Field(default=None, ge=0)
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    token_limit: PositiveInt | None = None
    negative_prompt: str | None = None
    lora: str | None = None
    lora_scale: float = 1
    batch_size: Annotated[PositiveInt, OPERATIONAL] = 8
    compile: Annotated[bool, OPERATIONAL] = True
    offload: Annotated[Offload | Literal["auto"], OPERATIONAL] = "auto"


class AgentSettings(ModelSettings, frozen=True):
    format: Literal["chat", "plain"] = "chat"
    vision: bool = True
    image_size: PositiveInt = 768
    logprobs: bool = True
    together: Annotated[bool | None, ONLY_IF_SET] = None
    processor: dict[str, JsonValue] = {}
    engine: Annotated[Literal["vllm", "transformers", "endpoint"], OPERATIONAL] = "vllm"
    batch_size: Annotated[PositiveInt, OPERATIONAL] = 16
    reasoning_tokens: Annotated[NonNegativeInt, OPERATIONAL] = 0
    prefix_cache: Annotated[NonNegativeInt, OPERATIONAL] = 16_384
    gpu_share: Annotated[Share | None, OPERATIONAL] = None
    server_command: Annotated[tuple[str, ...], Field(min_length=1), OPERATIONAL] = ("vllm", "serve")
    server_args: Annotated[tuple[str, ...], OPERATIONAL] = ()
    server_timeout: Annotated[PositiveFloat, OPERATIONAL] = 1_800

    @property
    def secrets(self) -> list[str]:
        words = [word for part in self.server_args for word in part.split("=", 1)]
        return [*super().secrets, *secrets_in(dict(pairwise(words)))]

    @property
    def served_here(self) -> bool:
        return self.engine == "vllm" and self.loaded_here

    @property
    def server(self) -> Hashable:
        """Seats that agree in this share one copy of the weights."""
        if not self.served_here:
            return self.model_dump_json()
        process = "server_command", "server_args", "gpus", "gpu_share"
        return self.model_dump_json(include={"model", "revision", "dtype", "processor", *process})


class RewriterSettings(AgentSettings, frozen=True):
    instruction: str = Field(default=INSTRUCTION, pattern=r"\{prompt\}")


class RoleSettings(Section, frozen=True):
    """What is left unset takes the role's default. `template` is text: the loader reads files."""

    template: Text | None = None
    reply_tokens: PositiveInt | None = None
    max_items: PositiveInt | None = None
    temperature: float | None = Field(default=None, ge=0)
    truncate: bool | None = None
    vision: bool | None = None


class Tactic(Section, frozen=True):
    """One way to repair. Without `kinds` it suits every fault.

    Without an instruction, the refiner gets the advice for the errors' patterns.
    """

    instruction: Text | None
    kinds: tuple[Kind, ...] = ()
    whole: bool = False
    adds_detail: bool = False


class Instruction(Section, frozen=True):
    """One way to rewrite a prompt before any image is seen."""

    text: Text
    adds_detail: bool = False


class OwnQuestion(Section, frozen=True):
    text: Text
    kind: Kind = "attribute"


def _with_text(given: object) -> object:
    return {"text": given} if isinstance(given, str) else given


class SearchSettings(Section, frozen=True):
    policy: Literal["evidence", "paper", "best-of-n", "rewrite"] = "evidence"
    threshold: Share = 0.7
    scorer: Literal["questions", "rating"] = "questions"
    diagnosis_images: PositiveInt = 1
    seeds: PositiveInt = 4
    shared_seeds: bool = True
    candidates: PositiveInt = 2
    clusters: PositiveInt = 3
    samples: PositiveInt = 2
    rounds: PositiveInt = 4
    patience: PositiveInt = 3
    questions: tuple[Annotated[OwnQuestion, BeforeValidator(_with_text)], ...] = ()
    passage_bytes: int = Field(default=800, ge=40)
    instructions: dict[str, Annotated[Instruction, BeforeValidator(_with_text)]] = {}
    only_instructions: tuple[str, ...] | None = Field(default=None, min_length=1)
    tactics: dict[str, Tactic] = {}
    only_tactics: tuple[str, ...] | None = Field(default=None, min_length=1)
    tries: PositiveInt = 3
    clustering: bool = True
    memory: bool = True
    guard: bool = True
    guard_threshold: Share = 0.5
    exact_checks: bool = True
    keep: tuple[Text, ...] = ()
    add_detail: bool = True
    merge: Literal["splice", "agent"] = "splice"
    playbook: bool | Playbook = True
    loss_weight: float = Field(default=2, ge=1)
    min_gain: float = Field(default=0.01, ge=0, lt=1)
    require_proof: bool = False
    instruction: str | None = Field(default=None, pattern=r"\{prompt\}")
    mean_images: PositiveFloat | None = None
    max_images: PositiveInt | None = 64
    max_tokens: PositiveInt | None = 1_000_000

    @property
    def runs_pilot(self) -> bool:
        """Unless it is turned off, or a playbook that has measured something is given."""
        if self.policy != "evidence":
            return False
        return self.playbook if isinstance(self.playbook, bool) else not self.playbook.prompts

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.diagnosis_images > self.seeds:
            raise ValueError("diagnosis_images cannot exceed seeds")
        return self


# The policies under which each of these settings has an effect. The others have one under all.
POLICIES_OF = {
    **dict.fromkeys(
        (
            *("candidates", "clusters", "samples", "rounds", "patience", "clustering", "memory"),
            *("tactics", "only_tactics", "merge"),
        ),
        ("evidence", "paper"),
    ),
    **dict.fromkeys(
        (
            *("mean_images", "playbook", "loss_weight", "min_gain", "require_proof"),
            *("instructions", "only_instructions"),
        ),
        ("evidence",),
    ),
    "instruction": ("rewrite",),
}


class Columns(Section, frozen=True):
    """The catalog's column for each setting that a row can have. A row's key holds the values."""

    negative_prompt: str | None = "negative_prompt"
    aspect_ratio: str | None = "aspect_ratio"
    keep: str | None = "keep"
    size: str | None = None
    width: str | None = None
    height: str | None = None
    questions: str | None = None


class TokenPrices(Section, frozen=True):
    """For a million tokens. Cached ones cost as other input does, unless they have a price."""

    input: NonNegativeFloat = 0
    cached: NonNegativeFloat | None = None
    output: NonNegativeFloat = 0


class Prices(Section, frozen=True):
    """`hour` is one worker's. A seat without prices of its own has the agent's."""

    currency: str = "USD"
    image: NonNegativeFloat = 0
    hour: NonNegativeFloat = 0
    agent: TokenPrices = TokenPrices()
    captioner: TokenPrices | None = None
    judge: TokenPrices | None = None
    refiner: TokenPrices | None = None
    rewriter: TokenPrices | None = None


class Settings(Section, frozen=True):
    """Build one with `load_settings`, which layers presets, files and single values."""

    generator: GeneratorSettings
    agent: AgentSettings
    captioner: AgentSettings | None = None
    judge: AgentSettings | None = None
    refiner: AgentSettings | None = None
    auditor: AgentSettings | None = None
    rewriter: RewriterSettings | None = None
    search: SearchSettings = SearchSettings()
    roles: dict[RoleName, RoleSettings] = {}
    seed: int = 0
    audit: bool = True
    images: Literal["best", "memory", "all"] = "best"
    columns: Annotated[Columns, OPERATIONAL] = Columns()
    prices: Annotated[Prices | None, OPERATIONAL] = None
    concurrency: Annotated[PositiveInt, OPERATIONAL] = 48
    shard_size: Annotated[PositiveInt, OPERATIONAL] = 64

    _cast: tuple[str, ...] = PrivateAttr(("generator", *SEATS))

    def only(self, *cast: str) -> Self:
        """These settings for a job that needs just some of: "generator", and the seats."""
        chosen = self.model_copy()
        chosen._cast = cast  # type: ignore[misc]
        return chosen

    @property
    def seats(self) -> tuple[Seat, ...]:
        return tuple(seat for seat in SEATS if seat in self._cast)

    def seated(self, seat: Seat) -> str:
        """The section of a seat's chat model. The agent does what the user's own judge cannot."""
        model: AgentSettings | None = getattr(self, seat)
        if seat == "auditor" and not model:
            return self.seated("judge")
        return seat if model and not model.factory else "agent"

    def seat(self, seat: Seat) -> AgentSettings:
        model: AgentSettings = getattr(self, self.seated(seat))
        return model

    def models(self) -> dict[str, ModelSettings]:
        """Those that the job needs, by section."""
        needed = {*self._cast, *map(self.seated, self.seats)}
        return {name: model for name, model in self if model and name in needed}

    def pinned(self, revisions: Mapping[str, str]) -> Self:
        """These settings, with the named models held to the given commits."""
        models = self.models()
        return self.model_copy(
            update={
                n: models[n].model_copy(update={"revision": r})
                for n, r in revisions.items()
                if n in models
            }
        )

    @model_validator(mode="after")
    def _models_fit_their_seats(self) -> Self:
        allowed = {"captioner", "refiner"} if self.search.instruction else {"captioner"}
        for seat in SEATS:
            if seat not in JUDGES and (getattr(self, seat) or self.agent).factory:
                raise ValueError(f"{seat} takes no factory: only the generator and the judges do")
            if seat not in allowed and self.seat(seat).format == "plain":
                raise ValueError(
                    f"{seat}.format cannot be plain: only the captioner, and the refiner of "
                    "the preset rewrite-model, can do without chat"
                )
        return self
