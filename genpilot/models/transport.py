"""HTTP to one server, with retries through a blip.

It is aiohttp, since clients that are built on httpx take ten times as much of the event loop.
"""

import asyncio
import json
import random
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from genpilot.models.faults import Fault, words_of

FIRST_DELAY, LONGEST_DELAY, LONGEST_ASKED = 0.5, 8.0, 120.0  # Seconds.


class Transport:
    """A server that is `direct` is this worker's own, which no proxy could reach."""

    def __init__(
        self, url: str, key: str, timeout: float, direct: bool, on_retry: Callable[[Fault], None]
    ) -> None:
        self._url, self._on_retry, parts = url.rstrip("/"), on_retry, urlsplit(url)
        proxies = {} if direct or proxy_bypass(parts.netloc) else getproxies()
        self._tls = httpx2.create_ssl_context() if parts.scheme == "https" else True
        # These go with each request: aiohttp would show a session's headers to the proxy.
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._options: dict[str, Any] = {
            "timeout": aiohttp.ClientTimeout(sock_connect=timeout, sock_read=timeout),
            "proxy": proxies.get(parts.scheme) or proxies.get("all"),
        }

    async def request(self, path: str, body: Mapping[str, Any] | None, retries: int) -> bytes:
        """POST the body, or GET without one. Raises `Fault`."""
        data = None if body is None else json.dumps(body).encode()
        for attempt in count():
            try:
                return await self._once(path, data)
            except Fault as fault:
                if attempt == retries or not fault.passing or fault.wait > LONGEST_ASKED:
                    raise
                self._on_retry(fault)
                delay = min(FIRST_DELAY * 2 ** min(attempt, 10), LONGEST_DELAY)
                await asyncio.sleep(fault.wait or delay * random.uniform(0.75, 1))
        raise AssertionError

    async def aclose(self) -> None:
        await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """It belongs to the loop that first uses it. Servers drop idle connections after 5 s."""
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4, ssl=self._tls)
        return aiohttp.ClientSession(connector=connector, **self._options)

    async def _once(self, path: str, data: bytes | None) -> bytes:
        try:
            method, url = "GET" if data is None else "POST", self._url + path
            sent = self._session.request(method, url, data=data, headers=self._headers)
            async with sent as response:
                content = await response.read()
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Fault(None, str(error) or type(error).__name__) from None
        if response.ok:
            return content
        words = content.decode(errors="replace")
        with suppress(ValueError):
            words = words_of(json.loads(words))
        raise Fault(response.status, words, _asked_wait(response.headers))


def _asked_wait(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1_000
    with suppress(InvalidHeader):
        return Retry(0).parse_retry_after(headers.get("retry-after", "0"))
    return 0
