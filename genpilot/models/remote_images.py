"""A generator behind an OpenAI-style images endpoint."""

import base64
from io import BytesIO
from typing import Any

from PIL import Image

from genpilot.configs.settings import GeneratorSettings
from genpilot.models.endpoint import Endpoint
from genpilot.ports import Picture

MAX_CHARACTERS = 32_000
CHARACTERS_PER_TOKEN = 4


def estimated_spare_tokens(text: str, token_limit: int | None) -> int:
    """For a generator whose tokenizer is unknown."""
    limit = token_limit * CHARACTERS_PER_TOKEN if token_limit else MAX_CHARACTERS
    return (limit - len(text)) // CHARACTERS_PER_TOKEN


class RemoteImages:
    seeded = False

    def __init__(self, settings: GeneratorSettings) -> None:
        self._endpoint = Endpoint("generator", settings)
        self._token_limit = settings.token_limit
        self._body: dict[str, Any] = {"model": settings.model}
        if settings.width and settings.height:
            self._body["size"] = f"{settings.width}x{settings.height}"
        if not settings.model.startswith("gpt-image"):  # These always return base64.
            self._body["response_format"] = "b64_json"
        if settings.negative_prompt:
            self._body["negative_prompt"] = settings.negative_prompt
        self._body |= settings.options

    async def spare_tokens(self, text: str) -> int:
        return estimated_spare_tokens(text, self._token_limit)

    async def draw(self, text: str, seed: int) -> Picture:
        body, harmless = (self._body | {"prompt": prompt} for prompt in (text, "a tree"))
        return await self._endpoint.post("/images/generations", body, _read, harmless)

    async def aclose(self) -> None:
        await self._endpoint.aclose()


def _read(reply: Any) -> Picture:
    return Picture.of(Image.open(BytesIO(base64.b64decode(reply["data"][0]["b64_json"]))))
