"""Requests to a server, and the judgement of whose fault a failure is."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

import httpx2
import openai

from genpilot.configs.settings import ModelSettings
from genpilot.models.faults import GARBLED, Fault
from genpilot.models.keys import api_key, key_variable
from genpilot.models.vllm import VllmServer
from genpilot.ports import Filtered, JobError, Malformed, PromptError, TooLong
from genpilot.redaction import HIDDEN, RUN, hide

Value = TypeVar("Value")
Body = dict[str, Any]

GARBLED_ATTEMPTS = 3
FIRST_PAUSE, LONGEST_PAUSE, REMINDER = 1.0, 15.0, 60.0  # Seconds.

log = logging.getLogger(__name__)


class Send(Protocol):
    async def __call__(self, path: str, body: Body | None, read: Callable[[bytes], Value]) -> Value:
        """POST the body, or GET without one, and `read` the reply. Raises `Fault`."""


Attempt = Callable[[Send], Awaitable[Value]]


class Rejected(JobError):
    """The server turns down even a harmless request. Unless the caller adapts, the job stops."""

    def __init__(self, message: str, words: str) -> None:
        super().__init__(message)
        self.words = words


@dataclass
class _Trouble:
    """One request's, from its first failure."""

    kind: Hashable
    since: float
    pauses: int = 0


def parsed(read: Callable[[Any], Value], data: bytes) -> Value:
    if isinstance(reply := json.loads(data), list):
        reply = reply[0]
    if reply.get("error"):
        raise Fault.within(reply["error"])
    return read(reply)


class Endpoint:
    """The client retries through a blip. This waits out what lasts longer, once it has worked."""

    def __init__(self, name: str, settings: ModelSettings, server: VllmServer | None = None):
        self._name, self._settings, self._server = name, settings, server
        key = server.key if server else api_key(name, settings)
        self._secrets = [*filter(None, [key]), *settings.secrets]
        self.url = str(server.url if server else settings.base_url)
        self._slots, self._probing = asyncio.Semaphore(settings.max_requests), asyncio.Lock()
        self._served: dict[Hashable, float] = {}  # When each kind of request last succeeded.
        self._outages, self._reminded = 0, -REMINDER
        self._client = openai.AsyncOpenAI(
            base_url=self.url,
            api_key=key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=openai.DefaultAsyncHttpxClient(
                # A proxy named in the environment cannot reach this worker's own loopback.
                trust_env=server is None,
                event_hooks={"response": [self._notice]},
            ),
        )
        self._patiently = partial(self._send, self._client)
        self._once = partial(self._send, self._client.with_options(max_retries=0))

    async def post(
        self,
        path: str,
        body: Body,
        read: Callable[[Any], Value],
        harmless: Body,
        kind: Hashable = None,
    ) -> Value:
        """`insist` on one request, whose reply is JSON."""

        def attempt(body: Body) -> Attempt[Value]:
            return lambda send: send(path, body, partial(parsed, read))

        return await self.insist(attempt(body), attempt(harmless), kind)

    async def insist(
        self, attempt: Attempt[Value], harmless: Attempt[object], kind: Hashable = None
    ) -> Value:
        """`harmless` is an attempt of the same `kind`, which any healthy server can serve.

        A request is blamed only if the server rejects it, or fails it twice in a row, and serves
        the harmless one right after each time.
        """
        suspect, trouble = False, None
        while True:
            outages = self._outages
            try:
                async with self._slots:
                    value = await attempt(self._patiently)
            except Fault as caught:
                fault, trouble = caught, trouble or _Trouble(kind, time.monotonic())
            else:
                self._served[kind] = time.monotonic()
                return value
            self._raise_if_clear(fault)
            if fault.busy or not (self._served or fault.status):
                await self._pause(fault, trouble)
            elif not await self._was_healthy(harmless, outages, trouble):
                suspect = False
            elif suspect or fault.rejected:
                raise (Malformed if fault.status == GARBLED else PromptError)(self._describe(fault))
            else:
                suspect = True

    async def aclose(self) -> None:
        await self._client.close()

    async def _was_healthy(
        self, harmless: Attempt[object], outages: int, trouble: _Trouble
    ) -> bool:
        """Wait until the server is healthy. False if it has been down since it had `outages`."""
        async with self._probing:
            down = False
            while outages == self._outages:
                try:
                    with suppress(PromptError):
                        await harmless(self._once)
                    break
                except Fault as fault:
                    if fault.rejected:
                        raise Rejected(self._hopeless(fault), fault.words) from None
                    self._raise_if_clear(fault)
                    await self._pause(fault, trouble)
                    down = True
            self._outages += down
            return outages == self._outages

    async def _pause(self, fault: Fault, trouble: _Trouble) -> None:
        """What has never worked is waited for only once, and only if the server names a time."""
        absent = fault.busy or not fault.status
        has_worked = trouble.kind in self._served or (absent and self._served)
        if not (has_worked or (fault.wait and not trouble.pauses)):
            raise JobError(self._hopeless(fault))
        pause = fault.wait or min(FIRST_PAUSE * 2 ** min(trouble.pauses, 10), LONGEST_PAUSE)
        # Under a steady rate limit one request may wait for long, while others are served.
        idle = time.monotonic() - max(trouble.since, self._served.get(trouble.kind, 0))
        if idle + pause > (limit := self._settings.max_outage):
            cause = f"It asks for {fault.wait:.0f} s" if fault.wait else "It has been down for long"
            raise JobError(
                f"{self._hopeless(fault)} {cause}, and {self._name}.max_outage is {limit:.0f} s."
            )
        trouble.pauses += 1
        self._remind(self._describe(fault))
        await asyncio.sleep(pause)

    async def _notice(self, response: httpx2.Response) -> None:
        """The client's own waits are silent."""
        if Fault(status := response.status_code, "").busy:
            self._remind(f"The {self._name} at {self.url} is busy, with status {status}.")

    def _remind(self, trouble: str) -> None:
        if (now := time.monotonic()) - self._reminded >= REMINDER:
            self._reminded = now
            log.warning("%s Waiting for it.", trouble)

    async def _send(
        self,
        client: openai.AsyncOpenAI,
        path: str,
        body: Body | None,
        read: Callable[[bytes], Value],
    ) -> Value:
        garbled = 0
        while True:
            launch = await self._server.ready() if self._server else None
            try:
                reply = await self._request(client, path, body)
                return await asyncio.to_thread(self._read, read, reply)
            except openai.APIError as error:
                if self._server:
                    await self._server.settle()
                    if await self._server.ready() != launch:
                        continue
                raise Fault.of(error) from None
            except Fault as fault:
                if fault.rejected or (garbled := garbled + 1) == GARBLED_ATTEMPTS:
                    raise

    async def _request(self, client: openai.AsyncOpenAI, path: str, body: Body | None) -> bytes:
        # The typed methods spend milliseconds of the event loop on each request.
        request = partial(client.post, body=body) if body else client.get
        timeout, silent = self._settings.timeout, f"The {self._name} at {self.url} does not answer."
        reminder = asyncio.get_running_loop().call_later(timeout, self._remind, silent)
        try:
            # A server that has never answered does not get the whole time-out again and again.
            async with asyncio.timeout(None if self._served else timeout + REMINDER):
                return bytes(await request(path, cast_to=bytes))
        except TimeoutError:
            raise JobError(f"{silent} Check it, or raise {self._name}.timeout.") from None
        finally:
            reminder.cancel()

    def _read(self, read: Callable[[bytes], Value], reply: bytes) -> Value:
        for secret in self._secrets if reply.startswith((b"{", b"[")) else ():
            if len(secret) > RUN:  # A shorter one may be a placeholder, and a common word.
                reply = reply.replace(secret.encode(), HIDDEN.encode())
        try:
            return read(reply)
        except (ValueError, LookupError, TypeError, AttributeError, OSError):
            said = reply[:2_000].decode(errors="replace")
            raise Fault(GARBLED, f"an unreadable reply, {said}") from None

    def _raise_if_clear(self, fault: Fault) -> None:
        if fault.filtered:
            raise Filtered(self._describe(fault))
        if fault.too_long:
            raise TooLong(self._describe(fault))
        if fault.status == 401 or fault.unpaid:
            raise JobError(self._hopeless(fault))

    def _hopeless(self, fault: Fault) -> str:
        name, settings = self._name, self._settings
        source = settings.api_key_secret or key_variable(name, settings)
        advice = {
            None: f"Start the server, or correct {name}.base_url.",
            401: f"Put the right key in {source}.",
            402: "Check your credit.",
            404: f"Check {name}.model, and the end of {name}.base_url, which is often /v1.",
            429: f"Check your quota, or lower {name}.max_requests.",
            503: "Wait until it is ready.",
        }
        otherwise = f"A harmless request fails too. Check that it serves {settings.model}."
        parts = self._describe(fault), advice.get(fault.status, otherwise), settings.hint
        return " ".join(filter(None, parts)) + (self._server.log() if self._server else "")

    def _describe(self, fault: Fault) -> str:
        # Some servers repeat the key that they were sent. It is hidden before the text is cut.
        said = " ".join(hide(fault.words[:4_000], self._secrets).split())[:600].rstrip(".")
        status = f" with status {fault.status}" * (fault.status not in (None, GARBLED))
        return f"The {self._name} at {self.url} failed{status}: {said}."
