"""Optimize one prompt in this process, without Beam or an output folder."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from PIL import Image

from genpilot.configs.budget import least_threshold, total_images
from genpilot.configs.settings import Settings
from genpilot.models.loading import OpenModels
from genpilot.picture import Picture
from genpilot.pipeline.check import open_checked, preflight, run_apart
from genpilot.ports import Journal, Models, UsageError
from genpilot.records import Result, SearchState, Work
from genpilot.search.context import Allowance, Search
from genpilot.search.optimize import optimize
from genpilot.search.parts import choose_parts

OnStep = Callable[[SearchState], None]


@dataclass(frozen=True)
class Trial:
    """`images` has `before`, and `after` if the prompt was rewritten."""

    optimized_prompt: str
    result: Result
    images: dict[str, Image.Image]
    state: SearchState


class MemoryJournal:
    """A journal that lasts as long as the process, and tells of each checkpoint."""

    def __init__(self, on_step: OnStep | None = None) -> None:
        self.pictures: dict[str, Picture] = {}
        self._on_step = on_step

    async def save(self, work: Work, pictures: Iterable[Picture]) -> None:
        self.pictures |= {picture.name: picture for picture in pictures}
        if self._on_step and isinstance(work, SearchState):
            self._on_step(work)

    async def picture(self, name: str) -> Picture:
        return self.pictures[name]


def lone_search(state: SearchState, settings: Settings, models: Models, journal: Journal) -> Search:
    """With the budget of a catalog of one, and neither a pilot nor an audit."""
    options, images = settings.search, settings.search.max_images or sys.maxsize
    if options.policy == "evidence":
        images = min(images, total_images(options.mean_images, 1))
    allowance = Allowance(images, least_threshold(options))
    parts = choose_parts(settings, models.judge)
    return Search(state, settings, models, journal, parts, allowance=allowance)


def try_prompt(
    prompt: str,
    settings: Settings,
    *,
    on_step: OnStep | None = None,
    open_models: OpenModels = open_checked,
) -> Trial:
    """`on_step` sees the state once the original is scored, after each round, and at the end."""
    if not prompt.strip():
        raise UsageError("The prompt is empty.")
    preflight(settings)
    state, journal = SearchState(prompt=prompt), MemoryJournal(on_step)

    async def search() -> None:
        async with open_models(settings) as models:
            await optimize(lone_search(state, settings, models, journal))

    run_apart(search())
    assert state.result
    kept = [image for image in state.result.images if image.kind in ("before", "after")]
    return Trial(
        state.candidates[state.result.candidate].text,
        state.result,
        {image.kind: journal.pictures[image.name].open() for image in kept},
        state,
    )
