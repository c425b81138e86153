"""A chat model in this process, through transformers."""

import secrets
from collections import OrderedDict, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from os.path import commonprefix
from typing import Any

import torch
from llguidance import LLTokenizer
from llguidance.hf import from_tokenizer

from genpilot.configs.settings import AgentSettings
from genpilot.models import cpu_kernels, hardware
from genpilot.models.batcher import Batcher
from genpilot.models.decoding import Context, Writer, grammar_for
from genpilot.models.local_model import LocalModel
from genpilot.picture import Picture
from genpilot.ports import ChatReply, ChatRequest, JobError, Odds, Sample, answer_in
from genpilot.records import Usage

TOP_LOGPROBS = 20


@dataclass(frozen=True)
class _Prepared:
    prefix: Context
    tail: list[int]
    cached: int
    writers: list[Writer]


class LocalChat:
    """Requests of one role are batched. An image or a role's examples are read only once."""

    def __init__(self, settings: AgentSettings) -> None:
        self._local = LocalModel(settings)
        self._model, self._tokenizer = self._local.model, self._local.tokenizer
        if not self._local.processor.chat_template:
            raise JobError(f"{settings.model} has no chat template. Set its format to plain.")
        if set(getattr(self._local.text_config, "layer_types", None) or ()) - {"full_attention"}:
            raise JobError(
                f"{settings.model} has sliding or recurrent attention layers, which the engine "
                "'transformers' cannot cache. Use the engine 'vllm' or an endpoint."
            )
        if hardware.is_x86_bfloat16(self._model.device, self._model.dtype):
            cpu_kernels.tune(self._model)
        stops = self._model.generation_config.eos_token_id
        self._stops = [self._tokenizer.eos_token_id, *(stops if type(stops) is list else [stops])]
        self._prefixes: OrderedDict[Hashable, Context] = OrderedDict()
        self._batcher = Batcher(
            [self._complete],
            settings.batch_size,
            kind=lambda request: request.role,
            weight=lambda request: request.samples,
        )

    async def complete(self, request: ChatRequest) -> ChatReply:
        return await self._batcher.submit(request)

    async def aclose(self) -> None:
        self._batcher.close()

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        return from_tokenizer(self._tokenizer, self._local.text_config.vocab_size)

    def _complete(self, requests: list[ChatRequest]) -> list[ChatReply]:
        with hardware.inference(self._local.settings.model):
            prepared = list(map(self._prepare, requests))
            sharing = defaultdict(list)
            for request in prepared:
                sharing[id(request.prefix)].append(request)
            context = Context.join(
                [
                    group[0].prefix.read(self._model, [0] * len(group), [r.tail for r in group])
                    for group in sharing.values()
                ]
            )
            for row, request in enumerate(chain(*sharing.values())):
                for writer in request.writers:
                    writer.source = row
            context.write(self._model, [w for r in prepared for w in r.writers], self._stops)
        return [
            ChatReply(
                tuple(map(self._sample, done.writers)),
                Usage(
                    input_tokens=len(done.prefix) + len(done.tail),
                    cached_tokens=done.cached,
                    output_tokens=sum(len(writer.tokens) for writer in done.writers),
                ),
            )
            for done in prepared
        ]

    def _prepare(self, request: ChatRequest) -> _Prepared:
        picture = request.picture
        if picture and not self._local.sees:
            raise JobError(f"{self._local.settings.model} cannot see, as '{request.role}' must.")
        text = self._render(request.turns, picture)
        # The text before the first turn holds the image; that before the last, the examples.
        start, examples = (
            commonprefix([text, self._render((*turns, "\0"), picture)]).rstrip()  # noqa: RUF071
            for turns in ((), request.turns[:-1])
        )
        start = start if picture else examples
        name = picture and picture.name
        tail = self._tokens(text[len(examples) :])
        whole = self._recall((name, examples))
        prefix = whole or self._recall((name, start))
        cached = len(prefix or ())
        if prefix is None:
            inputs = self._local.encode(start, picture, add_special_tokens=False)
            prefix = self._remember((name, start), Context.start(self._model, inputs))
        if not whole and examples != start:
            prefix = prefix.read(self._model, [0], [self._tokens(examples[len(start) :])])
            self._remember((name, examples), prefix)
        self._local.check_length(len(prefix) + len(tail) + request.reply_tokens)
        return _Prepared(prefix, tail, cached, self._writers(request))

    def _recall(self, key: Hashable) -> Context | None:
        if key in self._prefixes:
            self._prefixes.move_to_end(key)
        return self._prefixes.get(key)

    def _remember(self, key: Hashable, prefix: Context) -> Context:
        self._prefixes[key] = prefix
        while sum(map(len, self._prefixes.values())) > self._local.settings.prefix_cache:
            self._prefixes.popitem(last=False)
        return prefix

    def _render(self, turns: tuple[str, ...], picture: Picture | None) -> str:
        messages: list[dict[str, Any]] = [
            {
                "role": "assistant" if index % 2 else "user",
                "content": [{"type": "text", "text": turn}] if self._local.sees else turn,
            }
            for index, turn in enumerate(turns)
        ]
        if picture:
            messages[0]["content"].insert(0, {"type": "image"})
        options: Any = self._local.settings.options.get("chat_template_kwargs", {})
        text: str = self._local.processor.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **options
        )
        return text

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _writers(self, request: ChatRequest) -> list[Writer]:
        seed = secrets.randbits(31) if request.seed is None else request.seed
        grammar = grammar_for(request.schema, self._vocabulary) if request.schema else None
        return [
            Writer(
                request.reply_tokens,
                request.temperature,
                torch.Generator().manual_seed(seed + index),
                grammar and grammar.deep_copy(),
                TOP_LOGPROBS * request.logprobs,
            )
            for index in range(request.samples)
        ]

    def _sample(self, writer: Writer) -> Sample:
        decode = self._tokenizer.decode

        def odds(_: int, tokens: list[int], logprobs: list[float]) -> Odds:
            return tuple(zip((decode([token]) for token in tokens), logprobs, strict=True))

        return Sample(
            decode(writer.tokens, skip_special_tokens=True),
            cut_off=not writer.ended,
            first_token=odds(*writer.odds[0]) if writer.odds else (),
            answers=tuple(odds(*step) for step in writer.odds if answer_in(decode([step[0]]))),
        )
