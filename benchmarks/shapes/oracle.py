"""Stand-ins that know what each request means: the pixel checker as judge, and its checklist.

They save the hours that a small agent would spend on reading prompts and images.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from random import Random

from benchmarks.recording import Recording
from benchmarks.scripted import Script, field_of
from benchmarks.shapes.checker import inventory, read_figures
from benchmarks.shapes.requests import Request
from genpilot.configs.settings import SEATS, Settings
from genpilot.models.loading import open_named
from genpilot.picture import Picture
from genpilot.ports import ChatRequest, Models
from genpilot.records import Question

WRITERS = ("refiner", "rewriter")  # These, and the generator, are real.
SURE = 0.98


class Oracle(Script):
    def __init__(self, requests: Iterable[Request], replies: Path) -> None:
        super().__init__(keeps_log=False)
        self._requests, self._replies = {r.prompt: r for r in requests}, replies

    @asynccontextmanager
    async def open(self, settings: Settings) -> AsyncIterator[Models]:
        real = {n: m for n, m in settings.models().items() if n in ("generator", *WRITERS)}
        async with open_named(settings, real) as opened:
            kept = {name: Recording(opened[name], real[name], self._replies) for name in real}
            generator = kept.pop("generator")
            yield Models(generator, dict.fromkeys(SEATS, self) | kept, judge=self)

    def say(self, request: ChatRequest, turn: str, random: Random) -> object:
        if request.role == "decompose":
            return {"openings": [], "keep": []}
        if request.role != "question":
            return super().say(request, turn, random)
        meant = self._requests[text := field_of(turn, "Text")]
        asked = [(f"Are there exactly {group}?", "count") for group in meant.groups]
        asked.append((f"Is it just {meant.caption}?", "relation" if meant.relation else "absence"))
        requirements = [
            {"id": n, "span": text, "kind": kind, "question": question, "parents": []}
            for n, (question, kind) in enumerate(asked)
        ]
        return {"requirements": requirements}

    async def answer(self, picture: Picture, questions: Sequence[Question]) -> list[float | None]:
        def check() -> list[float | None]:
            meant, image = self._requests[questions[0].span], picture.open()
            found = inventory(read_figures(image))
            right = [found[group.colour, group.shape] == group.count for group in meant.groups]
            return [SURE if met else 1 - SURE for met in (*right, meant.is_met_by(image))]

        return await asyncio.to_thread(check)
