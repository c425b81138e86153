"""What a prompt's loop holds: its state, its models and its journal."""

import asyncio
import sys
from collections.abc import Awaitable, Iterable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from genpilot.agents.caller import Agents
from genpilot.agents.meter import Meter
from genpilot.configs.settings import Settings
from genpilot.picture import Picture, Spool, using_picture
from genpilot.ports import Journal, Models, PromptError
from genpilot.records import Count, SearchState, Usage, Work
from genpilot.search.prior import Prior
from genpilot.search.seeds import image_seed

if TYPE_CHECKING:
    from genpilot.search.parts import Parts

Value = TypeVar("Value")
State = TypeVar("State", bound=Work)


async def together(calls: Iterable[Awaitable[Value]]) -> list[Value]:
    """Like `asyncio.gather`, but the first failure cancels the other calls."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def tolerantly(calls: Iterable[Awaitable[Value]]) -> list[Value]:
    """Like `together`, for work of which a part will do: it fails only if every call does."""
    faults = []

    async def attempt(call: Awaitable[Value]) -> list[Value]:
        try:
            return [await call]
        except PromptError as fault:
            faults.append(fault)
            return []

    values = [value for found in await together(map(attempt, calls)) for value in found]
    if faults and not values:
        raise faults[0]
    return values


class Workspace(Generic[State]):
    """The models and the journal as one prompt sees them. Every call is counted in its usage."""

    def __init__(
        self,
        state: State,
        settings: Settings,
        models: Models,
        journal: Journal,
        max_tokens: int | None = None,
    ) -> None:
        self.state, self.settings, self.generator = state, settings, models.generator
        self._journal, self._frame = journal, state.frame
        chosen = settings.seat("judge").together
        self.surveys = "judge" in models.surveying if chosen is None else chosen
        self.meter = Meter(state.usage)
        self._unsaved: dict[str, Picture] = {}
        self._spool = Spool()
        self.agents = Agents(models.agents, settings, self.meter, max_tokens)

    async def draw(self, text: str, seed: int) -> Picture:
        self.meter.add("draw", Usage(images=1))
        with self.meter.waiting("draw"):
            picture = await self.generator.draw(text, seed, self._frame)
        self._unsaved[picture.name] = picture
        return picture

    async def picture(self, name: str | None) -> Picture:
        """A picture drawn since the last checkpoint, or kept by an earlier one."""
        assert name is not None
        return self._unsaved.get(name) or await self._journal.picture(name)

    async def set_aside(self, picture: Picture) -> None:
        """Once it is judged. A round's images of all the prompts would take gigabytes."""
        if picture.is_large:
            await using_picture(picture.set_aside, self._spool)

    async def checkpoint(self, keep: Iterable[str | None]) -> None:
        """Save the state and the named pictures, and let go of the other pictures."""
        names = set(keep)
        kept = [picture for name, picture in self._unsaved.items() if name in names]
        await self._journal.save(self.state, kept)
        self._unsaved.clear()
        self._spool = Spool()


class Allowance(NamedTuple):
    """A prompt draws at most `images` in all, and only those that are worth the `threshold`."""

    images: int = sys.maxsize
    threshold: float = 0


class Search(Workspace[SearchState]):
    def __init__(
        self,
        state: SearchState,
        settings: Settings,
        models: Models,
        journal: Journal,
        parts: "Parts",
        prior: Prior | None = None,
        allowance: Allowance = Allowance(),  # noqa: B008
    ) -> None:
        super().__init__(state, settings, models, journal, settings.search.max_tokens)
        self.options, self.parts, self.allowance = settings.search, parts, allowance
        self.prior = prior or Prior.without_pilot(settings)

    def seed(self, candidate: int, index: int) -> int:
        stream = 0 if self.options.shared_seeds else candidate
        return image_seed(self.settings.seed, self.state.seed_key, "search", index, stream)

    def faults(self, candidate: int) -> list[int]:
        return self.state.faults(candidate, self.options.threshold)

    def failing(self, candidate: int) -> list[int]:
        return self.state.failing(candidate, self.options.threshold)

    def count(self, candidate: int, question: int) -> Count:
        return self.state.count(candidate, question, self.options.threshold)

    @property
    def images_left(self) -> int:
        """Those that the prompt can still draw and judge, under its allowance and its tokens."""
        usage, cost, limit = self.state.usage, self.state.cost, self.options.max_tokens
        left = self.allowance.images - cost.images
        if limit:
            # Each question repeats its image, which a server that caches it reads only once.
            spent = {role: used.uncached for role, used in usage.items()}
            judging = max(1, sum(spent.get(role, 0) for role in ("answer", "survey", "rate")))
            spare = limit - sum(spent.values()) - self.agents.headroom
            left = min(left, spare * cost.images // judging)
        return max(0, left)

    async def save(self) -> None:
        """Checkpoint, with the pictures that a later round or the tables can still need."""
        state, wanted = self.state, self.settings.images
        needed = self.parts.policy.contenders(state)
        await self.checkpoint(
            score.image
            for score in state.scores
            if wanted == "all"
            or score.candidate in needed
            or (wanted == "memory" and any(entry.image == score.image for entry in state.memory))
        )
