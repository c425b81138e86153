"""Requests to an OpenAI-style server, and the judgement of whose fault a failure is."""

import asyncio
import json
from collections.abc import Callable
from typing import Any, TypeVar

import openai

from genpilot.configs.settings import ModelSettings
from genpilot.models.keys import api_key, key_variable
from genpilot.models.vllm import VllmServer
from genpilot.ports import Filtered, JobError, Malformed, PromptError, TooLong

Value = TypeVar("Value")
Body = dict[str, Any]

GARBLED_ATTEMPTS = 3
FILTER_CODES = ("moderation_blocked", "content_policy_violation", "content_filter")


class Unsupported(JobError):
    """The server turned down a parameter that the caller can do without."""


class _Garbled(Exception):
    """The server said 200, but not in the protocol's form."""


class Endpoint:
    """The client retries rate limits, 5xx replies and time-outs, with back-off."""

    def __init__(self, name: str, settings: ModelSettings, server: VllmServer | None = None):
        self._name, self._settings, self._server = name, settings, server
        self._key = server.key if server else api_key(name, settings)
        self._url = server.url if server else settings.base_url
        self._slots = asyncio.Semaphore(settings.max_requests)
        self._client = openai.AsyncOpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
            # A proxy named in the environment cannot reach this worker's own loopback.
            http_client=openai.DefaultAsyncHttpxClient(trust_env=server is None),
        )

    async def post(
        self, path: str, body: Body, read: Callable[[Any], Value], harmless: Body
    ) -> Value:
        """Send `body`, and `read` the reply.

        `harmless` is a request of the same kind that any healthy server can serve. After a
        failure, it tells a fault of this request from a fault of the server.
        """
        try:
            return await self._send(path, body, read)
        except (openai.APIError, _Garbled) as error:
            self._raise_if_clear(error, body)
            try:
                await self._send(path, harmless, read)
            except (openai.APIError, _Garbled):
                raise JobError(
                    f"{self._describe(error)} A harmless request fails too. Check the server, "
                    f"and that it serves {self._settings.model} with images and JSON schemas."
                    + (self._server.log() if self._server else "")
                ) from None
            kind = Malformed if isinstance(error, _Garbled) else PromptError
            raise kind(self._describe(error)) from None

    async def aclose(self) -> None:
        await self._client.close()

    async def _send(self, path: str, body: Body, read: Callable[[Any], Value]) -> Value:
        garbled = 0
        while True:
            launch = await self._server.ready() if self._server else None
            try:
                async with self._slots:
                    # The typed methods spend milliseconds of the event loop on each request.
                    reply = await self._client.post(path, body=body, cast_to=bytes)
            except openai.APIError:
                if self._server:
                    await self._server.settle()
                    if await self._server.ready() != launch:
                        continue
                raise
            try:
                return await asyncio.to_thread(lambda data: read(json.loads(data)), reply)
            except (ValueError, LookupError, TypeError, AttributeError, OSError):
                if (garbled := garbled + 1) == GARBLED_ATTEMPTS:
                    raise _Garbled(f"an unreadable reply, {reply[:80]!r}") from None

    def _raise_if_clear(self, error: Exception, body: Body) -> None:
        name, said = self._name, self._describe(error)
        status, code = getattr(error, "status_code", None), getattr(error, "code", None)
        fault: Exception | None = None
        if code in FILTER_CODES:
            fault = Filtered(said)
        elif status in (400, 403, 422) and body.get("logprobs") and "logprobs" in str(error):
            fault = Unsupported(said)
        elif status == 401:
            source = self._settings.api_key_secret or key_variable(name, self._settings)
            fault = JobError(f"{said} Put the right key in {source}.")
        elif status == 404:
            fault = JobError(f"{said} Check {name}.model, and that {name}.base_url ends in /v1.")
        elif status == 429:
            fault = JobError(f"{said} Check your quota, or lower {name}.max_requests.")
        elif type(error) is openai.APIConnectionError:
            fault = JobError(f"{said} Start the server, or correct {name}.base_url.")
        elif code == "context_length_exceeded" or getattr(error, "param", "") == "input_tokens":
            fault = TooLong(said)
        if fault:
            raise fault from None

    def _describe(self, error: Exception) -> str:
        # Some servers repeat the key that they were sent.
        said = str(error).replace(self._key, "[key]") if self._key else str(error)
        return f"The {self._name} at {self._url} failed: {said[:400].rstrip('.')}."
