"""A chat model behind an OpenAI-compatible server, such as vLLM's."""

import asyncio
import base64
import json
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import Any

from PIL import Image

from genpilot.configs.settings import AgentSettings
from genpilot.models.chat_replies import read_completion
from genpilot.models.dialect import Dialect, named_in
from genpilot.models.endpoint import Body, Endpoint, Rejected
from genpilot.models.vllm import VllmServer
from genpilot.picture import Picture, using_picture
from genpilot.ports import ChatReply, ChatRequest, PromptError, Sample

TOP_LOGPROBS = 10
SMALL, REMEMBERED = 256, 384  # Pixels on a side, and images.
REASONING_TOKENS = 4_096  # For a model that turns out to think first.
BLANK = Picture.of(Image.new("RGB", (64, 64), "white"))
NO_THINKING = "chat_template_kwargs"
OPTIONAL = (NO_THINKING, "seed", "temperature", "logprobs", "top_logprobs", "response_format")
DESCRIBED = "Reply with nothing but JSON that fits this schema: "
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class RemoteChat:
    """It learns from refusals and replies what its server takes, and asks again in that way."""

    def __init__(self, name: str, settings: AgentSettings, server: VllmServer | None = None):
        self._settings = settings
        self._endpoint = Endpoint(name, settings, server)
        self._dialect = Dialect(OPTIONAL, settings.omit)
        self._heeds_schemas = True
        self._answers_as: str | None = None
        self.reasoning_tokens = settings.reasoning_tokens
        # All requests about an image send the same bytes, which the server's cache recognises.
        self._urls: OrderedDict[str, asyncio.Future[str]] = OrderedDict()

    def supports(self) -> dict[str, bool | str]:
        """What the requests so far have shown."""
        omitted = self._dialect.omitted
        return {
            "answers as": self._answers_as or "unknown",
            "several samples in a request": "n" not in omitted,
            "JSON schemas": self._enforces_schemas,
            "seeds": "seed" not in omitted,
            "temperature": "temperature" not in omitted,
            "answers without reasoning first": not self.reasoning_tokens,
        }

    async def complete(self, request: ChatRequest) -> ChatReply:
        replies = []
        if request.samples == 1 or "n" not in self._dialect.omitted:
            try:
                replies.append(await self._send(request))
            except PromptError as error:
                if request.samples == 1 or type(error) is not PromptError:
                    raise
        # Some servers refuse to give several samples for a request, and some just give one.
        if lacking := range(sum(len(reply.samples) for reply in replies), request.samples):
            seeds = [None if request.seed is None else request.seed + n for n in lacking]
            singles = (self._send(replace(request, samples=1, seed=seed)) for seed in seeds)
            replies += await asyncio.gather(*singles)
            self._dialect.omitted.add("n")
        return sum(replies[1:], replies[0])

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    @property
    def _enforces_schemas(self) -> bool:
        return self._heeds_schemas and "response_format" not in self._dialect.omitted

    async def _send(self, request: ChatRequest) -> ChatReply:
        url = await self._image(request.picture) if request.picture else None
        body, room, trusted = self._body(request, url), self.reasoning_tokens, self._heeds_schemas
        path = "/completions" if "prompt" in body else "/chat/completions"
        try:
            reply, reasons, self._answers_as = await self._endpoint.post(
                path, body, read_completion, partial(self._harmless, request), kind=bool(url)
            )
        except Rejected as refusal:
            if not self._adapt(refusal, body, room):
                raise
            return await self._send(request)
        if reasons and not room:
            self.reasoning_tokens = REASONING_TOKENS
        if request.schema and trusted and _ignores(request.schema, reply):
            self._heeds_schemas = False
        elif room or not (reasons and any(sample.cut_off for sample in reply.samples)):
            return reply
        return replace(reply, samples=()) + await self._send(request)

    def _adapt(self, refusal: Rejected, sent: Body, room: int) -> bool:
        """Whether the next request will differ from the one that was sent."""
        ours, limits = sent.keys() - self._settings.options.keys(), named_in(refusal, LIMITS)
        if self._dialect.learn(refusal, ours):
            return True
        if "max_tokens" in ours and "max_completion_tokens" in limits:
            self._dialect.omitted.add("max_tokens")
        elif limits and not room:
            self.reasoning_tokens = REASONING_TOKENS
        elif NO_THINKING in ours:  # It is our one parameter outside the standard.
            self._dialect.omitted.add(NO_THINKING)
        else:
            return False
        return True

    def _body(self, request: ChatRequest, image: str | None) -> Body:
        settings, omitted = self._settings, self._dialect.omitted
        limit = "max_completion_tokens" if "max_tokens" in omitted else "max_tokens"
        body: Body = {
            "model": settings.model,
            limit: request.reply_tokens + self.reasoning_tokens,
            "temperature": request.temperature,
        }
        if settings.format == "plain" and not image:
            return self._dialect.spoken(body | {"prompt": request.turns[-1]}) | settings.options
        turns = list(request.turns)
        if request.schema:
            schema = {"name": request.role, "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
            if not self._enforces_schemas:
                turns[0] = f"{DESCRIBED}{json.dumps(request.schema)}\n\n{turns[0]}"
        body["messages"] = [
            {"role": "assistant" if index % 2 else "user", "content": turn}
            for index, turn in enumerate(turns)
        ]
        if image:
            text = [{"type": "text", "text": turns[0]}] * (settings.format == "chat")
            picture = {"type": "image_url", "image_url": {"url": image}}
            body["messages"][0]["content"] = [picture, *text]
        if request.logprobs and omitted.isdisjoint({"logprobs", "top_logprobs"}):
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        if request.samples > 1:
            body["n"] = request.samples
        if request.seed is not None:
            body["seed"] = request.seed
        body[NO_THINKING] = {"enable_thinking": False}
        return self._dialect.spoken(body) | settings.options

    def _harmless(self, request: ChatRequest) -> Body:
        tokens, url = (
            min(request.reply_tokens, 16),
            self._data_url(BLANK) if request.picture else None,
        )
        return self._body(
            replace(request, turns=("Say hello.",), samples=1, reply_tokens=tokens), url
        )

    async def _image(self, picture: Picture) -> str:
        if not (url := self._urls.pop(picture.name, None)):
            url = asyncio.ensure_future(using_picture(self._data_url, picture))
        self._urls[picture.name] = url
        if len(self._urls) > REMEMBERED:
            self._urls.popitem(last=False)
        return await asyncio.shield(url)

    def _data_url(self, picture: Picture) -> str:
        """A small image is cheap to send as it is, and would suffer most from JPEG."""
        image, buffer = picture.open(self._settings.image_size), BytesIO()
        kind = "jpeg" if max(image.size) > SMALL else "png"
        image.save(buffer, kind, quality=90)
        return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _ignores(schema: Mapping[str, Any], reply: ChatReply) -> bool:
    def strays(sample: Sample) -> bool:
        if sample.cut_off:
            return sample.text.strip()[:1] not in ("{", "")
        keyed = all(f'"{name}"' in sample.text for name in schema.get("required", ()))
        return not (keyed and sample.text.lstrip().startswith("{"))

    return any(map(strays, reply.samples))
