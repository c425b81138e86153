"""Batched, schema-constrained decoding that starts from cached prefixes.

`generate` in transformers cannot share a cached prefix among the rows of a batch, nor give each
row its own seed and grammar. Here all rows lie in one sequence, and a mask shows each row only
its own tokens: nothing is padded, and an image or a request is held once for all who need it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance import numpy as masks
from torch.nn.functional import pad
from transformers import DynamicCache, DynamicLayer

# Only spaces where a person would put them, so that a reply cannot dwell in whitespace.
JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
SPARE_TOKENS = 512


@dataclass
class Writer:
    """One sample being written. `source` is the row of the context that it continues."""

    max_tokens: int
    temperature: float
    random: torch.Generator
    grammar: LLMatcher | None
    likeliest: int = 0  # So many tokens' log-probabilities are noted in `odds`, at each choice.
    odds: list[tuple[int, list[int], list[float]]] = field(default_factory=list)
    source: int = 0
    tokens: list[int] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)
    ended: bool = False

    def choose(self, logits: torch.Tensor, stops: Sequence[int]) -> None:
        noted = logits.log_softmax(-1).topk(self.likeliest) if self.likeliest else None
        if self.grammar:
            allowed = masks.allocate_token_bitmask(1, len(logits))
            masks.fill_next_token_bitmask(self.grammar, allowed)
            masks.apply_token_bitmask_inplace(logits.numpy(), allowed)
        if self.temperature:
            # The long tail of a small model's distribution is mostly nonsense.
            top, indices = (logits / self.temperature).topk(min(40, len(logits)))
            token = int(indices[torch.multinomial(top.softmax(-1), 1, generator=self.random)])
        else:
            token = int(logits.argmax())
        if noted:
            self.odds.append((token, noted.indices.tolist(), noted.values.tolist()))
        self.unread = [token]
        self.ended = token in stops
        if self.grammar:
            self.grammar.consume_token(token)
            # Keys and punctuation that the schema forces need no step of their own.
            self.grammar.consume_tokens(forced := self.grammar.compute_ff_tokens())
            self.unread += forced
            self.ended |= self.grammar.is_stopped()
        self.tokens += self.unread

    @property
    def writing(self) -> bool:
        return not self.ended and len(self.tokens) < self.max_tokens


def grammar_for(schema: Mapping[str, Any], vocabulary: LLTokenizer) -> LLMatcher:
    body = json.dumps({**schema, "x-guidance": JSON_STYLE})
    return LLMatcher(vocabulary, f'start: " "? body\nbody: %json {body}')


@dataclass(frozen=True)
class Context:
    """What the model has read for some rows. It is never changed, so it can be cached."""

    layers: list[tuple[torch.Tensor, ...]]  # Keys and values.
    visible: torch.Tensor  # Rows by tokens: which tokens belong to each row.
    position: torch.Tensor  # Of each row's last token; the last dimension is the row.
    logits: torch.Tensor  # For each row's next token.

    def __len__(self) -> int:
        return self.visible.shape[1]

    @classmethod
    def start(cls, model: Any, inputs: Mapping[str, torch.Tensor]) -> "Context":
        """Read the start of one row, with its image if it has one."""
        tokens = inputs["input_ids"]
        # Models that lay an image out in two dimensions have positions of their own kind.
        positions = model._prepare_position_ids_for_generation(tokens, dict(inputs))
        layers, logits = _forward(
            model, DynamicCache(), **inputs, position_ids=positions, logits_to_keep=1
        )
        return cls(layers, torch.ones_like(tokens, dtype=torch.bool), positions[..., -1:], logits)

    @classmethod
    def join(cls, contexts: Sequence["Context"]) -> "Context":
        layers = zip(*(context.layers for context in contexts), strict=True)
        return cls(
            [tuple(torch.cat(parts, -2) for parts in zip(*layer, strict=True)) for layer in layers],
            torch.block_diag(*(context.visible for context in contexts)),
            torch.cat([context.position for context in contexts], -1),
            torch.cat([context.logits for context in contexts]),
        )

    def cache(self, kind: type[DynamicLayer] = DynamicLayer) -> DynamicCache:
        cache = DynamicCache()
        # Handed to the constructor, these would be copied. The cache never writes into them.
        for keys, values in self.layers:
            cache.layers.append(layer := kind())
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        return cache

    def read(
        self,
        model: Any,
        sources: Sequence[int],
        texts: Sequence[Sequence[int]],
        cache: DynamicCache | None = None,
    ) -> "Context":
        """A context whose row `i` is this one's row `sources[i]` followed by `texts[i]`."""
        tensor = partial(torch.tensor, device=model.device)
        row = tensor([row for row, text in enumerate(texts) for _ in text])
        offset = tensor([offset + 1 for text in texts for offset in range(len(text))])
        last = tensor([len(text) for text in texts]).cumsum(0) - 1
        source = tensor(sources)[row]
        visible = torch.cat([self.visible[source], (row[:, None] == row).tril()], -1)
        positions = self.position[..., source] + offset
        layers, logits = _forward(
            model,
            self.cache() if cache is None else cache,
            input_ids=tensor([[token for text in texts for token in text]]),
            attention_mask=torch.where(visible, 0, -torch.inf).to(model.dtype)[None, None],
            position_ids=positions,
            logits_to_keep=last,
        )
        return Context(layers, visible[last], positions[..., last], logits)

    def write(self, model: Any, writers: list[Writer], stops: Sequence[int]) -> None:
        """Sample until each writer has ended or is full."""
        context, rows = self, [writer.source for writer in writers]
        cache = self.cache(_GrowingLayer)
        while True:
            for writer, row in zip(writers, rows, strict=True):
                writer.choose(context.logits[row].clone(), stops)
            rows = [row for writer, row in zip(writers, rows, strict=True) if writer.writing]
            writers = [writer for writer in writers if writer.writing]
            if not writers:
                return
            context = context.read(model, rows, [writer.unread for writer in writers], cache)
            rows = list(range(len(writers)))


class _GrowingLayer(DynamicLayer):
    """Keeps room to spare. Copying the whole cache at each token costs as much as the model."""

    keys: torch.Tensor
    values: torch.Tensor
    _room: tuple[torch.Tensor, ...] = ()

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        if not self._room or end > self._room[0].shape[-2]:
            held = self.keys, self.values
            self._room = tuple(pad(part, (0, 0, 0, end - start + SPARE_TOKENS)) for part in held)
        for room, states in zip(self._room, (key_states, value_states), strict=True):
            room[..., start:end, :] = states
        self.keys, self.values = (room[..., :end, :] for room in self._room)
        return self.keys, self.values


def _forward(
    model: Any, cache: DynamicCache, **inputs: Any
) -> tuple[list[tuple[torch.Tensor, ...]], torch.Tensor]:
    logits = model(**inputs, cache=cache, use_cache=True).logits
    return [(keys, values) for keys, values, _ in cache], logits[0].float().cpu()
