"""A chat model behind an OpenAI-compatible server, such as vLLM's."""

import asyncio
import base64
from dataclasses import replace
from functools import lru_cache
from io import BytesIO
from typing import Any

from PIL import Image

from genpilot.configs.settings import AgentSettings
from genpilot.models.endpoint import Body, Endpoint, Unsupported
from genpilot.models.vllm import VllmServer
from genpilot.ports import ChatReply, ChatRequest, Picture, PromptError, Sample
from genpilot.records import Usage

TOP_LOGPROBS = 10
BLANK = Picture.of(Image.new("RGB", (64, 64), "white"))


class RemoteChat:
    def __init__(self, name: str, settings: AgentSettings, server: VllmServer | None = None):
        self._settings = settings
        self._endpoint = Endpoint(name, settings, server)
        self._logprobs = self._several = True  # Until the server shows otherwise.
        # All requests about an image send the same bytes, which the server's cache recognises.
        self._url = lru_cache(maxsize=256)(
            lambda picture: asyncio.ensure_future(asyncio.to_thread(self._data_url, picture))
        )

    async def complete(self, request: ChatRequest) -> ChatReply:
        if request.samples == 1:
            return await self._send(request)
        if self._several:
            try:
                return await self._send(request)
            except PromptError as error:
                if type(error) is not PromptError:
                    raise
        # Some servers give only one sample for each request.
        seeds = [None if request.seed is None else request.seed + n for n in range(request.samples)]
        singles = (self._send(replace(request, samples=1, seed=seed)) for seed in seeds)
        replies = await asyncio.gather(*singles)
        self._several = False
        samples = tuple(sample for reply in replies for sample in reply.samples)
        return ChatReply(samples, sum((reply.usage for reply in replies), Usage()))

    async def _send(self, request: ChatRequest) -> ChatReply:
        harmless = replace(
            request, turns=("Say hello.",), picture=request.picture and BLANK, samples=1
        )
        body, probe = await self._body(request), await self._body(harmless) | {"max_tokens": 1}
        path = "/completions" if "prompt" in body else "/chat/completions"
        try:
            return await self._endpoint.post(path, body, _read, probe)
        except Unsupported:
            self._logprobs = False
            return await self._send(request)

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def _body(self, request: ChatRequest) -> Body:
        settings = self._settings
        body: Body = {
            "model": settings.model,
            "max_tokens": request.reply_tokens,
            "temperature": request.temperature,
        }
        if settings.format == "plain" and not request.picture:
            return body | {"prompt": request.turns[-1]} | settings.options
        body["messages"] = [
            {"role": "assistant" if index % 2 else "user", "content": turn}
            for index, turn in enumerate(request.turns)
        ]
        if request.picture:
            url = await asyncio.shield(self._url(request.picture))
            image = {"type": "image_url", "image_url": {"url": url}}
            text = [{"type": "text", "text": request.turns[0]}] * (settings.format == "chat")
            body["messages"][0]["content"] = [image, *text]
        if request.schema:
            schema = {"name": request.role, "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.logprobs and self._logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        if request.samples > 1:
            body["n"] = request.samples
        if request.seed is not None:
            body["seed"] = request.seed
        if "qwen" in settings.model.casefold():
            # Some of this family think aloud first, and then the first token is no answer.
            body["chat_template_kwargs"] = {"enable_thinking": False}
        return body | settings.options

    def _data_url(self, picture: Picture) -> str:
        kind, data = "png", picture.png
        if max(Image.open(BytesIO(data)).size) > self._settings.image_size:
            buffer = BytesIO()
            picture.open(self._settings.image_size).save(buffer, "JPEG", quality=92, subsampling=0)
            kind, data = "jpeg", buffer.getvalue()
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _read(reply: Any) -> ChatReply:
    usage = reply.get("usage") or {}
    return ChatReply(
        tuple(map(_sample, reply["choices"])),
        Usage(
            input_tokens=usage.get("prompt_tokens") or 0,
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            output_tokens=usage.get("completion_tokens") or 0,
        ),
    )


def _sample(choice: Any) -> Sample:
    message = choice.get("message") or {}
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        raise PromptError(f"The model refused: {message.get('refusal') or 'content filter'}")
    tokens = (choice.get("logprobs") or {}).get("content")
    likeliest = (tokens[0].get("top_logprobs") or ()) if tokens else ()
    return Sample(
        message.get("content") or choice.get("text") or "",
        cut_off=choice.get("finish_reason") == "length",
        first_token=tuple((str(top["token"]), float(top["logprob"])) for top in likeliest),
    )
