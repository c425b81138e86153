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

from genpilot.configs.settings import ModelSettings
from genpilot.models.faults import GARBLED, Fault
from genpilot.models.keys import api_key, key_variable
from genpilot.models.transport import Transport
from genpilot.models.vllm import VllmServer
from genpilot.picture import making_picture
from genpilot.ports import Filtered, JobError, Malformed, PromptError, TooLong
from genpilot.redaction import HIDDEN, RUN, hide

Value = TypeVar("Value")
Body = dict[str, Any]

GARBLED_ATTEMPTS = 3
LONG_REPLY = 200_000  # Bytes. A shorter text is read in less time than it takes to wake a thread.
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
    """The transport retries through a blip. This waits out a longer fault, once it has worked."""

    def __init__(self, name: str, settings: ModelSettings, server: VllmServer | None = None):
        self._name, self._settings, self._server = name, settings, server
        key = server.key if server else api_key(name, settings)
        self._secrets = [*filter(None, [key]), *settings.secrets]
        self.url = str(server.url if server else settings.base_url)
        self._slots, self._probing = asyncio.Semaphore(settings.max_requests), asyncio.Lock()
        self._served: dict[Hashable, float] = {}  # When each kind of request last succeeded.
        self._outages, self._reminded = 0, -REMINDER
        direct = server is not None
        self._transport = Transport(self.url, key or "none", settings.timeout, direct, self._notice)
        self._patiently, self._once = partial(self._send, settings.retries), partial(self._send, 0)

    async def post(
        self,
        path: str,
        body: Body,
        read: Callable[[Any], Value],
        harmless: Callable[[], Body],
        kind: Hashable = None,
    ) -> Value:
        """`insist` on one request, whose reply is JSON. Few need their `harmless` twin made."""
        reader = partial(parsed, read)
        return await self.insist(
            lambda send: send(path, body, reader), lambda send: send(path, harmless(), reader), kind
        )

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
        await self._transport.aclose()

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

    def _notice(self, fault: Fault) -> None:
        if fault.busy:
            self._remind(f"The {self._name} at {self.url} is busy, with status {fault.status}.")

    def _remind(self, trouble: str) -> None:
        if (now := time.monotonic()) - self._reminded >= REMINDER:
            self._reminded = now
            log.warning("%s Waiting for it.", trouble)

    async def _send(
        self,
        retries: int,
        path: str,
        body: Body | None,
        read: Callable[[bytes], Value],
    ) -> Value:
        garbled = 0
        while True:
            launch = await self._server.ready() if self._server else None
            try:
                reply = await self._request(retries, path, body)
            except Fault:
                if self._server:
                    await self._server.settle()
                    if await self._server.ready() != launch:
                        continue
                raise
            try:
                if len(reply) > LONG_REPLY:
                    return await making_picture(self._read, read, reply)
                if self._name == "generator":  # Its reply may name an image that is to be fetched.
                    return await asyncio.to_thread(self._read, read, reply)
                return self._read(read, reply)
            except Fault as fault:
                if fault.rejected or (garbled := garbled + 1) == GARBLED_ATTEMPTS:
                    raise

    async def _request(self, retries: int, path: str, body: Body | None) -> bytes:
        timeout, silent = self._settings.timeout, f"The {self._name} at {self.url} does not answer."
        reminder = asyncio.get_running_loop().call_later(timeout, self._remind, silent)
        try:
            # A server that has never answered does not get the whole time-out again and again.
            async with asyncio.timeout(None if self._served else timeout + REMINDER):
                return await self._transport.request(path, body, retries)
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
