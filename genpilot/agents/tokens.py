"""One prompt's hard budget of tokens: a request is sent only if its worst case fits."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace

from genpilot.configs.settings import SEATS, Settings
from genpilot.ports import ChatReply, ChatRequest, OverBudget

FRAMING = 64  # Tokens that a chat template may add.
PIXELS_PER_TOKEN = 400  # Qwen's models take 784 or 1,024.
SHORTEST_REPLY = 32
QUESTION = 300  # Bytes, for a long one.


class TokenBudget:
    """A text has no more tokens than bytes. What a server adds to that is learned from it."""

    def __init__(self, settings: Settings, limit: int | None, spent: int) -> None:
        self._limit = limit or sys.maxsize
        self._left, self._held = self._limit - spent, 0
        side = max(settings.seat(seat).image_size for seat in SEATS)
        # By whether the request has a picture.
        self._surcharge = {False: FRAMING, True: FRAMING + side**2 // PIXELS_PER_TOKEN}
        self._settled = asyncio.Event()

    @property
    def headroom(self) -> int:
        return self._surcharge[True] + QUESTION

    async def send(
        self,
        request: ChatRequest,
        complete: Callable[[ChatRequest], Awaitable[ChatReply]],
        reasoning_tokens: int,
    ) -> ChatReply:
        """Wait for other requests if need be, and then shorten the reply, or raise `OverBudget`."""
        size, pictured = sum(len(turn.encode()) for turn in request.turns), bool(request.picture)

        def fixed() -> int:
            return size + self._surcharge[pictured] + reasoning_tokens

        def room() -> int:
            return (self._left - self._held) // request.samples - fixed()

        while self._held and room() < request.reply_tokens:
            self._settled.clear()
            await self._settled.wait()
        if room() < min(request.reply_tokens, SHORTEST_REPLY):
            raise OverBudget(
                f"Its request for '{request.role}' could pass the {self._limit:,} tokens of "
                "search.max_tokens. Raise that."
            )
        if room() < request.reply_tokens:
            request = replace(request, reply_tokens=room())
        worst = request.samples * (fixed() + request.reply_tokens)
        self._held += worst
        try:
            reply = await complete(request)
        finally:
            self._held -= worst
            self._settled.set()
        self._left -= reply.usage.uncached
        surcharge = reply.usage.input_tokens // request.samples - size
        self._surcharge[pictured] = max(self._surcharge[pictured], surcharge)
        return reply
