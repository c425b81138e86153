"""Load a transformers model into this process, and run one that does not chat."""

import math
from typing import Any

from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
)

from genpilot.configs.settings import AgentSettings, locate
from genpilot.models import hardware
from genpilot.models.batcher import Batcher
from genpilot.picture import Picture
from genpilot.ports import ChatReply, ChatRequest, Sample, TooLong
from genpilot.records import Usage


class LocalModel:
    """A transformers model with its processor; `sees` says whether it takes images."""

    def __init__(self, settings: AgentSettings) -> None:
        path, revision = locate(settings.model), settings.revision
        config = AutoConfig.from_pretrained(path, revision=revision)
        self.settings = settings
        self.sees = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        loader: Any = AutoModelForImageTextToText if self.sees else AutoModelForCausalLM
        device = hardware.device_type(settings)
        self.model = loader.from_pretrained(
            path, revision=revision, dtype=hardware.dtype_for(settings)
        ).to(f"{device}:{settings.gpus[0]}" if settings.gpus else device)
        self.processor = AutoProcessor.from_pretrained(
            path, revision=revision, **settings.processor
        )
        self.tokenizer = self.processor.tokenizer if self.sees else self.processor
        self.text_config = config.get_text_config()

    def check_length(self, tokens: int) -> None:
        limit = getattr(self.text_config, "max_position_embeddings", math.inf)
        if tokens > limit:
            raise TooLong(f"A request needs {tokens} tokens; {self.settings.model} takes {limit}.")

    def encode(self, text: str | None, picture: Picture | None, **options: Any) -> Any:
        if picture is None:
            inputs = self.tokenizer(text, return_tensors="pt", **options)
            return inputs.to(self.model.device)
        image = picture.open(self.settings.image_size)
        inputs = self.processor(text=text, images=[image], return_tensors="pt", **options)
        return inputs.to(self.model.device, self.model.dtype)


class LocalPlain:
    """A captioning model such as BLIP-2, given only the image; or a model that continues text."""

    def __init__(self, settings: AgentSettings) -> None:
        self._local = LocalModel(settings)
        self._batcher = Batcher([self._complete], size=1)

    async def complete(self, request: ChatRequest) -> ChatReply:
        return await self._batcher.submit(request)

    async def aclose(self) -> None:
        self._batcher.close()

    def _complete(self, requests: list[ChatRequest]) -> list[ChatReply]:
        (request,), local = requests, self._local
        inputs = local.encode(None if request.picture else request.turns[-1], request.picture)
        given = inputs["input_ids"].shape[1] if "input_ids" in inputs else 0
        local.check_length(given + request.reply_tokens)
        with hardware.inference(local.settings.model):
            tokens = local.model.generate(
                **inputs, max_new_tokens=request.reply_tokens, **local.settings.options
            )[0]
        written = tokens if request.picture else tokens[given:]
        text = local.tokenizer.decode(written, skip_special_tokens=True)
        return [ChatReply((Sample(text),), Usage(input_tokens=given, output_tokens=len(written)))]
