"""The one place where a role becomes a request, and a model's reply becomes a value."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar, cast

from pydantic import BaseModel

from genpilot.agents import roles
from genpilot.agents.meter import Meter
from genpilot.agents.rendering import render
from genpilot.agents.roles import Reply, Role
from genpilot.agents.tokens import TokenBudget
from genpilot.configs.settings import Settings
from genpilot.picture import Picture
from genpilot.ports import (
    ChatModel,
    ChatReply,
    ChatRequest,
    Malformed,
    Odds,
    PromptError,
    Sample,
    answer_in,
)
from genpilot.records import Seat, Source, Usage

Value = TypeVar("Value")

ATTEMPTS = 3
REMINDER = "\nSay only yes or no."


class Verdict(NamedTuple):
    p_yes: float
    source: Source


class Agents:
    """The agents of one prompt. Each call raises `Malformed` if no attempt gives a usable reply."""

    def __init__(
        self,
        models: Mapping[Seat, ChatModel],
        settings: Settings,
        meter: Meter,
        max_tokens: int | None = None,
    ) -> None:
        self._models, self._settings, self._meter = models, settings, meter
        self._budget = TokenBudget(settings, max_tokens, meter.uncached)

    @property
    def headroom(self) -> int:
        """The tokens that must be left of the budget for a question about an image to be sent."""
        return self._budget.headroom

    async def ask(self, role: Role[Reply], picture: Picture | None = None, **values: Any) -> Reply:
        return (await self.sample(role, 1, self._settings.seed, picture, **values))[0]

    async def sample(
        self, role: Role[Reply], count: int, seed: int, picture: Picture | None, **values: Any
    ) -> list[Reply]:
        """Up to `count` replies: the malformed ones are left out."""
        role = role.under(self._settings)
        request = replace(self._request(role, picture, values), samples=count, seed=seed)
        return await self._insist(role, request, partial(_parse, role))

    async def yes_or_no(self, role: Role[str], picture: Picture | None, **values: Any) -> Verdict:
        role, logprobs = role.under(self._settings), self._settings.seat(role.seat).logprobs
        request = replace(self._request(role, picture, values), logprobs=logprobs)
        return (await self._insist(role, request, _verdict, REMINDER))[0]

    async def survey(self, seat: Seat, picture: Picture, questions: Sequence[str]) -> list[Verdict]:
        """All in one request, and with one attempt: its caller can still ask them one by one."""
        role = replace(roles.survey(len(questions)), seat=seat).under(self._settings)
        request = self._request(role, picture, {"questions": questions})
        request = replace(request, logprobs=self._settings.seat(seat).logprobs)
        return (await self._insist(role, request, partial(_verdicts, role), attempts=1))[0]

    def _request(self, role: Role[Any], picture: Picture | None, values: Any) -> ChatRequest:
        return ChatRequest(
            role=role.name,
            turns=render(role.name, role.template, **values),
            reply_tokens=role.reply_tokens + role.extra_tokens,
            picture=picture if role.vision and self._settings.seat(role.seat).vision else None,
            schema=_schema(cast(Any, role.reply), role.max_items),
            temperature=role.temperature,
        )

    async def _complete(self, role: Role[Any], request: ChatRequest) -> ChatReply:
        with self._meter.waiting(role.name):
            reply = await self._models[role.seat].complete(request)
        self._meter.add(role.name, reply.usage + Usage(requests=1))
        return reply

    async def _insist(
        self,
        role: Role[Any],
        request: ChatRequest,
        read: Callable[[Sample], Value],
        reminder: str = "",
        attempts: int = ATTEMPTS,
    ) -> list[Value]:
        """Ask again for the samples that were cut off, or for all if none was usable."""
        values: list[Value] = []
        unusable: list[Sample] = []
        for _ in range(attempts):
            try:
                unseen = getattr(self._models[role.seat], "reasoning_tokens", 0)
                reply = await self._budget.send(request, partial(self._complete, role), unseen)
            except PromptError:
                if values:
                    break
                raise
            unusable = []
            for sample in reply.samples:
                try:
                    values.append(read(sample))
                except ValueError:
                    unusable.append(sample)
            cut_off = sum(sample.cut_off for sample in unusable)
            if values and not cut_off:
                break
            # The same request would get the same reply, here and in the next run.
            request = replace(
                request,
                turns=(*request.turns[:-1], request.turns[-1] + reminder),
                samples=cut_off if values else request.samples,
                temperature=max(request.temperature, 0.5),
                seed=None,
                reply_tokens=max(16, request.reply_tokens * (2 if cut_off else 1)),
            )
        if values:
            return values
        last = unusable[-1] if unusable else Sample("")
        advice = (
            f" It was cut off: raise roles.{role.name}.reply_tokens, or "
            f"{role.seat}.reasoning_tokens if the model thinks first."
        )
        raise Malformed(
            f"The {role.seat}'s reply for '{role.name}' was unusable {attempts} times. "
            f"The last one began {last.text[:80]!r}." + advice * last.cut_off
        )


@lru_cache
def _schema(reply: Any, max_items: int) -> dict[str, Any] | None:
    if not issubclass(reply, BaseModel):
        return None
    schema: dict[str, Any] = reply.model_json_schema()
    for model in (schema, *schema.get("$defs", {}).values()):
        for field in model["properties"].values():
            if field.get("type") == "array":
                field.setdefault("maxItems", max_items)
    return schema


def _parse(role: Role[Reply], sample: Sample) -> Reply:
    if issubclass(role.reply, BaseModel):
        # Where no schema is enforced, the JSON comes in a fence or amid remarks.
        text = sample.text[sample.text.find("{") : sample.text.rfind("}") + 1]
        return cast(Reply, role.reply.model_validate_json(text, extra="ignore"))
    if not sample.text.strip() or (sample.cut_off and not role.truncate):
        raise ValueError("empty or cut off")
    return cast(Reply, sample.text.rstrip())


def _verdict(sample: Sample) -> Verdict:
    said = re.match(r"\W*(yes|no)\b", sample.text, re.IGNORECASE)
    return _weighed(sample.first_token, said[1] if said else None)


def _verdicts(role: Role[Any], sample: Sample) -> list[Verdict]:
    """The odds are in the order in which the answers were written, whatever their keys."""
    text = sample.text[sample.text.find("{") : sample.text.rfind("}") + 1]
    said = {key: answer_in(str(value)) for key, value in json.loads(text).items()}
    keys = list(role.reply.model_fields)
    if said.keys() != set(keys):
        raise ValueError("other questions")
    odds = dict(zip(said, sample.answers, strict=True)) if len(sample.answers) == len(said) else {}
    return [_weighed(odds.get(key, ()), said[key]) for key in keys]


def _weighed(odds: Odds, said: str | None) -> Verdict:
    """P(yes) among the ways to spell yes and no, or failing that, the word that was said."""
    mass = {"yes": 0.0, "no": 0.0}
    for token, logprob in odds:
        if word := answer_in(token):
            mass[word] += math.exp(logprob)
    # A model that was about to say something else has not answered the question.
    if (total := sum(mass.values())) > 0.2:
        return Verdict(mass["yes"] / total, "logprobs")
    if said:
        return Verdict(float(said.casefold() == "yes"), "words")
    raise ValueError("neither yes nor no")
