"""A reward function in TRL's form, which draws each completion and judges the images."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack
from statistics import fmean
from typing import Any, Self, TypeVar

from genpilot.configs.settings import Settings
from genpilot.models.loading import OpenModels
from genpilot.pipeline.check import open_checked
from genpilot.pipeline.single import MemoryJournal
from genpilot.ports import NoImage, PromptError
from genpilot.records import Question, Work, key_of
from genpilot.search.context import Workspace, together
from genpilot.search.judge import Judge
from genpilot.search.proposal.guard import exact_refusal
from genpilot.search.seeds import image_seed

Value = TypeVar("Value")


class Reward:
    """The mean P(yes) of the prompt's questions, over `images` of the completion.

    A completion that fails the exact checks, or whose image is withheld, gets 0. One that a model
    would not serve gets None, which TRL leaves out. Use it in a `with`, which holds the models.
    """

    __name__ = "right_images"  # For TRL's logs.

    def __init__(
        self, settings: Settings, images: int = 1, open_models: OpenModels = open_checked
    ) -> None:
        self._settings, self._images = settings.only("generator", "judge"), images
        self._open_models, self._stack, self._calls = open_models, AsyncExitStack(), 0

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._models = self._wait(
            self._stack.enter_async_context(self._open_models(self._settings))
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._wait(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def __call__(
        self,
        completions: Sequence[Any],
        source_prompt: Sequence[str],
        questions: Sequence[Sequence[str]],
        **_: Any,
    ) -> list[float | None]:
        """TRL passes the set's columns by name, and a completion as a text or as messages."""
        texts = [own if isinstance(own, str) else own[-1]["content"] for own in completions]
        self._calls += 1
        return self._wait(
            together(map(self._reward, map(str.strip, texts), source_prompt, questions))
        )

    def _wait(self, work: Coroutine[Any, Any, Value]) -> Value:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _reward(self, text: str, prompt: str, questions: Sequence[str]) -> float | None:
        settings, spare = self._settings, self._models.generator.spare_tokens
        excess = -await spare(text) - max(0, -await spare(prompt))
        if not text or exact_refusal(prompt, text, settings.search.keep, excess):
            return 0
        workspace = Workspace(Work(prompt=prompt), settings, self._models, MemoryJournal())
        asked = [Question(text=question) for question in questions]

        async def scored(index: int) -> float:
            # A prompt's completions share their seeds, so that only their wording tells them apart.
            seed = image_seed(settings.seed, key_of(prompt), "search", index, stream=self._calls)
            try:
                picture = await workspace.draw(text, seed)
            except NoImage:
                return 0
            verdicts = await Judge(self._models.judge).answer(workspace, picture, asked)
            return fmean(verdict.p_yes for verdict in verdicts)

        try:
            return fmean(await together(map(scored, range(self._images))))
        except PromptError:
            return None
