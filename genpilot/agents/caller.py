"""The one place where a role becomes a request, and a model's reply becomes a value."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar, cast

from pydantic import BaseModel

from genpilot.agents.meter import Meter
from genpilot.agents.rendering import render
from genpilot.agents.roles import Reply, Role
from genpilot.configs.settings import Settings
from genpilot.ports import ChatModel, ChatRequest, Malformed, Picture, Sample
from genpilot.records import Seat, Usage

Value = TypeVar("Value")

ATTEMPTS = 3


class Verdict(NamedTuple):
    p_yes: float
    source: Literal["logprobs", "words"]


class Agents:
    """The agents of one prompt. Each call raises `Malformed` if no attempt gives a usable reply."""

    def __init__(self, models: Mapping[Seat, ChatModel], settings: Settings, meter: Meter) -> None:
        self._models, self._settings, self._meter = models, settings, meter

    async def ask(self, role: Role[Reply], picture: Picture | None = None, **values: Any) -> Reply:
        return (await self.sample(role, 1, self._settings.seed, picture, **values))[0]

    async def sample(
        self, role: Role[Reply], count: int, seed: int, picture: Picture | None, **values: Any
    ) -> list[Reply]:
        """Up to `count` replies: the malformed ones are left out."""
        request = replace(self._request(role, picture, values), samples=count, seed=seed)
        return await self._insist(role, request, lambda sample: _parse(role, sample))

    async def yes_or_no(self, role: Role[str], picture: Picture | None, **values: Any) -> Verdict:
        logprobs = self._settings.seat(role.seat).logprobs
        request = replace(self._request(role, picture, values), logprobs=logprobs)
        return (await self._insist(role, request, _verdict))[0]

    def _request(self, role: Role[Any], picture: Picture | None, values: Any) -> ChatRequest:
        return ChatRequest(
            role=role.name,
            turns=render(role.name, **values),
            max_tokens=role.max_tokens,
            picture=picture if self._settings.seat(role.seat).vision else None,
            schema=_schema(cast(Any, role.reply)),
            temperature=role.temperature,
        )

    async def _insist(
        self, role: Role[Any], request: ChatRequest, read: Callable[[Sample], Value]
    ) -> list[Value]:
        said = ""
        for _ in range(ATTEMPTS):
            with self._meter.waiting(role.name):
                reply = await self._models[role.seat].complete(request)
            self._meter.add(role.name, reply.usage + Usage(requests=1))
            values = []
            for sample in reply.samples:
                try:
                    values.append(read(sample))
                except ValueError:
                    said = sample.text
            if values:
                return values
            cut_off = any(sample.cut_off for sample in reply.samples)
            # The same request would get the same reply, here and in the next run.
            request = replace(
                request,
                temperature=max(request.temperature, 0.5),
                seed=None,
                max_tokens=max(16, request.max_tokens * (1 + cut_off)),
            )
        raise Malformed(
            f"The {role.seat}'s reply for '{role.name}' was unusable {ATTEMPTS} times. "
            f"The last one began {said[:80]!r}."
        )


@lru_cache
def _schema(reply: Any) -> dict[str, Any] | None:
    return reply.model_json_schema() if issubclass(reply, BaseModel) else None


def _parse(role: Role[Reply], sample: Sample) -> Reply:
    if issubclass(role.reply, BaseModel):
        return cast(Reply, role.reply.model_validate_json(sample.text))
    if not sample.text.strip() or (role.must_end and sample.cut_off):
        raise ValueError("empty or cut off")
    return cast(Reply, sample.text.rstrip())


def _verdict(sample: Sample) -> Verdict:
    """P(yes) among the ways to spell yes and no, or failing that, the word that was said."""
    mass = {"yes": 0.0, "no": 0.0}
    for token, logprob in sample.first_token:
        if (word := token.strip().casefold()) in mass:
            mass[word] += math.exp(logprob)
    # A model that was about to say something else has not answered the question.
    if (total := sum(mass.values())) > 0.2:
        return Verdict(mass["yes"] / total, "logprobs")
    if said := re.match(r"\W*(yes|no)\b", sample.text, re.IGNORECASE):
        return Verdict(float(said[1].casefold() == "yes"), "words")
    raise ValueError("neither yes nor no")
