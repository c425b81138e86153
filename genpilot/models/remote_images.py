"""A generator behind an OpenAI-style images endpoint."""

import re
from functools import partial
from typing import Any
from urllib.parse import urljoin

import httpx2
import pybase64

from genpilot.configs.settings import GeneratorSettings
from genpilot.models.dialect import Dialect, named_in
from genpilot.models.endpoint import Body, Endpoint, Rejected
from genpilot.models.faults import GARBLED, Fault
from genpilot.models.vetting import read_picture
from genpilot.picture import Picture
from genpilot.ports import HARMLESS, JobError, PromptError, Unsupported
from genpilot.records import PLAIN, Frame

MAX_CHARACTERS = 32_000
CHARACTERS_PER_TOKEN = 4
# The settings that shape an image, by the names that vLLM-Omni and SGLang give them.
SETTINGS = {
    "num_inference_steps": "steps",
    "guidance_scale": "guidance",
    "negative_prompt": "negative_prompt",
}


def estimated_spare_tokens(text: str, token_limit: int | None) -> int:
    """For a generator whose tokenizer is unknown."""
    limit = token_limit * CHARACTERS_PER_TOKEN if token_limit else MAX_CHARACTERS
    return (limit - len(text)) // CHARACTERS_PER_TOKEN


class Unloaded:
    """The generator of a job that draws nothing. Only its limit on a text is needed."""

    seeded = False

    def __init__(self, settings: GeneratorSettings) -> None:
        self._token_limit = settings.token_limit

    async def spare_tokens(self, text: str) -> int:
        return estimated_spare_tokens(text, self._token_limit)

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        raise JobError("This job loads no generator.")


class RemoteImages:
    def __init__(self, settings: GeneratorSettings) -> None:
        self._settings, self._endpoint = settings, Endpoint("generator", settings)
        self._dialect = Dialect(("seed", "response_format"), settings.omit)
        shaping = {name: getattr(settings, setting) for name, setting in SETTINGS.items()}
        self._shaping = {name: value for name, value in shaping.items() if value is not None}
        if settings.width and settings.height:
            self._shaping["size"] = f"{settings.width}x{settings.height}"

    @property
    def seeded(self) -> bool:
        return "seed" not in self._dialect.omitted

    async def spare_tokens(self, text: str) -> int:
        return estimated_spare_tokens(text, self._settings.token_limit)

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        own = frame.arguments(self._settings.width, self._settings.height)
        if frame.sized:
            own["size"] = f"{own.pop('width')}x{own.pop('height')}"
        body, harmless = self._body(text, seed) | own, partial(self._body, HARMLESS, seed)
        try:
            return await self._endpoint.post("/images/generations", body, self._read, harmless)
        except Rejected as refusal:
            if self._dialect.learn(refusal, body.keys() - self._settings.options.keys()):
                return await self.draw(text, seed, frame)
            refused = sorted(SETTINGS[name] for name in named_in(refusal, body.keys() & SETTINGS))
            advice = (f" It does not take generator.{name}: set it to null." for name in refused)
            raise JobError(f"{refusal}{''.join(advice)}") from None
        except PromptError as fault:
            if frame.negative_prompt and "negative_prompt" in str(fault):
                raise Unsupported(str(fault), "negative_prompt") from None
            if frame.sized and re.search(r"\bsize\b", str(fault), re.IGNORECASE):
                raise Unsupported(str(fault), frame.sized) from None
            raise

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    def _body(self, text: str, seed: int) -> Body:
        optional = self._dialect.spoken({"seed": seed, "response_format": "b64_json"})
        fixed = {"model": self._settings.model, **self._shaping, **self._settings.options}
        return optional | fixed | {"prompt": text}

    def _read(self, reply: Any) -> Picture:
        image = reply["data"][0]
        if encoded := image.get("b64_json") or image["url"].partition(";base64,")[2]:
            return read_picture(pybase64.b64decode(encoded))
        try:
            # Not by the endpoint's client: the key is not for whoever holds the image.
            url, timeout = urljoin(self._endpoint.url, image["url"]), self._settings.timeout
            fetched = httpx2.get(url, timeout=timeout, follow_redirects=True).raise_for_status()
        except httpx2.HTTPError as error:
            raise Fault(GARBLED, f"its image cannot be fetched: {error}") from None
        return read_picture(fetched.content)
