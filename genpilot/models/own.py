"""The user's own generator or judge: a function that `module:factory` builds from its settings."""

import asyncio
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image

from genpilot.configs.settings import GeneratorSettings, ModelSettings
from genpilot.models.remote_images import estimated_spare_tokens
from genpilot.models.vetting import picture_of
from genpilot.picture import Picture, making_picture, using_picture
from genpilot.ports import Filtered, GenPilotError, JobError, Unsupported, UsageError
from genpilot.records import PLAIN, Frame, Question
from genpilot.redaction import hide


def find_factory(name: str) -> Callable[[ModelSettings], Any]:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        factory: Callable[[ModelSettings], Any] = pkgutil.resolve_name(name)
    except Exception as error:
        raise UsageError(
            f"The factory {name} cannot be imported: {error!r}. Its module must be installed, "
            "or lie in the working directory."
        ) from None
    return factory


class _Own:
    """A plain function gets one call at a time, on one thread. An async one gets `max_requests`."""

    def __init__(self, settings: ModelSettings) -> None:
        self._name, self._thread = str(settings.factory), ThreadPoolExecutor(1)
        self._slots = asyncio.Semaphore(settings.max_requests)
        self._secrets = settings.secrets
        self._function = self._thread.submit(find_factory(self._name), settings).result()
        if not callable(self._function):
            raise JobError(f"{self._name} must return a function, not {self._function!r:.80}.")

    async def _call(self, *arguments: object, **named: object) -> Any:
        try:
            async with self._slots:
                call = self._thread.submit(self._function, *arguments, **named)
                result = await asyncio.wrap_future(call)
                return await result if inspect.isawaitable(result) else result
        except GenPilotError:
            raise
        except Exception as error:
            said = hide(repr(error), self._secrets)
            raise JobError(f"The function from {self._name} failed: {said}.") from None

    async def aclose(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


class OwnGenerator(_Own):
    def __init__(self, settings: GeneratorSettings) -> None:
        super().__init__(settings)
        self._token_limit, self._size = settings.token_limit, (settings.width, settings.height)
        self.seeded = bool(getattr(self._function, "seeded", True))

    async def spare_tokens(self, text: str) -> int:
        return estimated_spare_tokens(text, self._token_limit)

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        own = frame.arguments(*self._size)
        for name in own:
            try:
                inspect.signature(self._function).bind_partial(**{name: None})
            except TypeError:
                setting = name if name == "negative_prompt" else str(frame.sized)
                raise Unsupported(f"{self._name} takes no {name}.", setting) from None
        image = await self._call(text, seed, **own)
        if image is None:
            raise Filtered(f"{self._name} withheld the image.")
        if not isinstance(image, Image.Image):
            raise JobError(f"{self._name} must draw a PIL image, not a {type(image).__name__}.")
        return await making_picture(picture_of, image)


class OwnJudge(_Own):
    async def answer(self, picture: Picture, questions: Sequence[Question]) -> list[float | None]:
        given = await self._call(await using_picture(picture.open), list(questions))
        try:
            answers = [None if p_yes is None else float(p_yes) for p_yes in given]
        except (TypeError, ValueError):
            answers = []
        if len(answers) != len(questions) or not all(0 <= (p or 0) <= 1 for p in answers):
            raise JobError(
                f"{self._name} must give a number from 0 to 1, or None, for each of "
                f"{len(questions)} questions. It gave {given!r:.200}."
            )
        return answers
