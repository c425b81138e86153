"""Keep models' replies in SQLite, so that arms and runs which ask the same thing pay once.

A kept reply comes back with the usage that it first had, so its cost is still counted.
"""

import hashlib
import pickle
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from genpilot.configs.settings import SEATS, Settings
from genpilot.ports import ChatReply, ChatRequest, Models, Picture

Value = TypeVar("Value")


class Recording:
    """Stands in for both the generator and the agent."""

    def __init__(self, models: Models, settings: Settings, path: Path) -> None:
        self._generator, self._agent = models.generator, models.agents["agent"]
        self._identity = settings.generator.identity(), settings.agent.identity()
        self.seeded, self.spare_tokens = models.generator.seeded, models.generator.spare_tokens
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, value)")

    def models(self) -> Models:
        return Models(self, dict.fromkeys(SEATS, self))

    async def draw(self, text: str, seed: int) -> Picture:
        return await self._kept((text, seed), lambda: self._generator.draw(text, seed))

    async def complete(self, request: ChatRequest) -> ChatReply:
        key = replace(request, picture=None), request.picture and request.picture.name
        return await self._kept(key, lambda: self._agent.complete(request))

    async def _kept(self, call: object, make: Callable[[], Awaitable[Value]]) -> Value:
        key = hashlib.sha256(repr((self._identity, call)).encode()).hexdigest()
        select = "SELECT value FROM replies WHERE key = ?"
        if not self._database.execute(select, [key]).fetchone():
            value = pickle.dumps(await make())
            self._database.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", [key, value])
        return pickle.loads(self._database.execute(select, [key]).fetchone()[0])
