"""Keep models' replies in SQLite, so that arms and runs which ask the same thing pay once.

A kept reply comes back with the usage that it first had, so its cost is still counted.
"""

import hashlib
import pickle
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from genpilot.configs.settings import SEATS, ModelSettings, Settings
from genpilot.models.loading import open_models
from genpilot.picture import Picture
from genpilot.ports import ChatReply, ChatRequest, Models
from genpilot.records import PLAIN, Frame

Value = TypeVar("Value")


class Recording:
    """Stands in for one model: the generator, or an agent."""

    def __init__(self, model: Any, settings: ModelSettings, path: Path) -> None:
        self._model, self._identity = model, settings.identity()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, value)")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        call = (text, seed) if frame == PLAIN else (text, seed, frame)
        return await self._kept(call, lambda: self._model.draw(text, seed, frame))

    async def complete(self, request: ChatRequest) -> ChatReply:
        key = replace(request, picture=None), request.picture and request.picture.name
        return await self._kept(key, lambda: self._model.complete(request))

    async def _kept(self, call: object, make: Callable[[], Awaitable[Value]]) -> Value:
        key = hashlib.sha256(repr((self._identity, call)).encode()).hexdigest()
        select = "SELECT value FROM replies WHERE key = ?"
        if not self._database.execute(select, [key]).fetchone():
            value = pickle.dumps(await make())
            self._database.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", [key, value])
        return pickle.loads(self._database.execute(select, [key]).fetchone()[0])


@asynccontextmanager
async def open_recorded(path: Path, settings: Settings) -> AsyncIterator[Models]:
    async with open_models(settings) as real:
        agents = {seat: Recording(real.agents[seat], settings.seat(seat), path) for seat in SEATS}
        yield Models(Recording(real.generator, settings.generator, path), agents)
