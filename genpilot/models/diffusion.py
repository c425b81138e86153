"""Any diffusers text-to-image pipeline, with one replica on each of its GPUs."""

import asyncio
import copy
import inspect
import logging
import math
import shutil
import sys
import threading
from collections.abc import Hashable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from diffusers import DiffusionPipeline
from PIL import Image
from torch._dynamo import config as dynamo
from torch._dynamo.exc import TorchDynamoException

from genpilot.configs.settings import GeneratorSettings, Offload, locate
from genpilot.models import hardware
from genpilot.models.batcher import Batcher
from genpilot.models.checkpoint import from_single_file, is_single_file
from genpilot.models.vetting import picture_of
from genpilot.picture import Picture, making_picture
from genpilot.ports import HARMLESS, Filtered, JobError, OutOfMemory, PromptError, Unsupported
from genpilot.records import PLAIN, USUAL_SIDE, Frame

# Left on, these make a pipeline draw something other than the text that is being scored.
VERBATIM = {"clean_caption": False, "use_pe": False, "complex_human_instruction": None}
GRAPHS = 64  # All replicas share torch's limit, and one Z-Image alone takes 7 of its default 8.

log = logging.getLogger(__name__)
_warn_once = cache(partial(log.warning, "%s"))


class Request(NamedTuple):
    """`arguments` are the row's own, for the pipeline."""

    text: str
    seed: int
    arguments: dict[str, Any]


class Diffusion:
    seeded = True

    def __init__(
        self, settings: GeneratorSettings, gpus: Sequence[int] = (), offload: Offload = False
    ) -> None:
        self._model = settings.model
        devices = [f"cuda:{gpu}" for gpu in gpus] or [hardware.device_type(settings)]
        self.pipelines = [_load(settings, device, offload) for device in devices]
        pipeline = self.pipelines[0]
        self.arguments = _arguments(settings, pipeline)
        # Where there are several, the last tokenizer is the one that carries the whole prompt.
        names = ("tokenizer_3", "tokenizer_2", "tokenizer")
        tokenizer = next(filter(None, (getattr(pipeline, name, None) for name in names)), None)
        # The pipeline's own copy is in use on another thread, and tokenizers are not thread-safe.
        self._tokenizer: Any = copy.deepcopy(tokenizer)
        self._counting = threading.Lock()
        self._chats = type(pipeline).__name__.startswith("ZImage")
        self.token_limit = _token_limit(settings, pipeline, tokenizer)
        self._accepted = inspect.signature(pipeline.__call__).parameters
        native = _native_side(pipeline)
        self._size = settings.width or native, settings.height or native
        replicas = [partial(self._run, p) for p in self.pipelines]
        self._batcher = Batcher(replicas, settings.batch_size, self._kind, self._weight)

    async def spare_tokens(self, text: str) -> int:
        if not self._tokenizer:
            return sys.maxsize
        return self.token_limit - await asyncio.to_thread(self._count, text)

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        own = frame.arguments(*self._size)
        if frame.negative_prompt:
            self._check_negative()
        try:
            image = await self._batcher.submit(Request(text, seed, own))
        except Exception as error:
            if isinstance(error, JobError) and not (isinstance(error, OutOfMemory) and frame.width):
                raise
            try:
                await self._batcher.submit(Request(HARMLESS, 0, {}))
            except Exception:
                raise JobError(f"{self._model} cannot draw at all: {error}") from error
            raise PromptError(f"{self._model} could not draw this row: {error}") from error
        if image is None:
            raise Filtered(f"The safety checker of {self._model} withheld the image.")
        return await making_picture(picture_of, image)

    async def aclose(self) -> None:
        self._batcher.close()

    def _count(self, text: str) -> int:
        with self._counting:
            if self._chats:
                text = self._tokenizer.apply_chat_template(
                    [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
                )
            return len(self._tokenizer(text, verbose=False).input_ids)

    def _check_negative(self) -> None:
        if "negative_prompt" not in self._accepted:
            raise Unsupported(f"{self._model} takes no negative prompt.", "negative_prompt")
        if (scale := self._accepted.get("true_cfg_scale")) and (
            self.arguments.get(scale.name, scale.default) <= 1
        ):
            _warn_once(
                f"{self._model} ignores negative prompts, unless you add --set "
                f"generator.options.{scale.name}=4, which doubles an image's time."
            )

    def _sides(self, request: Request) -> tuple[int, int]:
        own = request.arguments
        return (own["width"], own["height"]) if "width" in own else self._size

    def _kind(self, request: Request) -> Hashable:
        """To some pipelines, no negative prompt is not the same as an empty one."""
        return self._sides(request), "negative_prompt" in self.arguments | request.arguments

    def _weight(self, request: Request) -> int:
        return max(1, round(math.prod(self._sides(request)) / math.prod(self._size)))

    def _run(self, pipeline: Any, requests: list[Request]) -> list[Image.Image | None]:
        each = [self.arguments | request.arguments for request in requests]
        arguments = each[0]
        if "negative_prompt" in arguments:
            arguments["negative_prompt"] = [own["negative_prompt"] for own in each]

        def call() -> Any:
            with hardware.inference(self._model), dynamo.patch(recompile_limit=GRAPHS):
                return pipeline(
                    prompt=[request.text for request in requests],
                    # A CPU generator each, so that an image does not depend on its batch or device.
                    generator=[torch.Generator().manual_seed(r.seed) for r in requests],
                    **arguments,
                )

        try:
            output = call()
        except TorchDynamoException as error:
            log.warning("%s could not be compiled, and runs without: %.300s", self._model, error)
            torch.compiler.set_stance("force_eager")
            output = call()
        flags = output.get("nsfw_content_detected") or output.get("nsfw_detected")
        return [None if flags and flags[i] else image for i, image in enumerate(output.images)]


def _load(settings: GeneratorSettings, device: str, offload: Offload) -> Any:
    options: dict[str, Any] = {"revision": settings.revision, "dtype": hardware.dtype_for(settings)}
    if is_single_file(settings):
        pipeline = from_single_file(settings, **options)
    else:
        path = locate(settings.model)
        pipeline = DiffusionPipeline.from_pretrained(path, variant=settings.variant, **options)
    pipeline.set_progress_bar_config(disable=True)
    if settings.lora:
        pipeline.load_lora_weights(settings.lora)
        pipeline.fuse_lora(lora_scale=settings.lora_scale)
        pipeline.unload_lora_weights()
    on_cuda = device.startswith("cuda")
    # Decoding takes more memory than any step, and on a GPU it is no faster in a batch.
    if on_cuda and hasattr(getattr(pipeline, "vae", None), "enable_slicing"):
        pipeline.vae.enable_slicing()
    if offload == "layers":
        pipeline.enable_sequential_cpu_offload(device=device)
        return pipeline
    if offload:
        pipeline.enable_model_cpu_offload(device=device)
        return pipeline
    if not on_cuda:
        return pipeline.to(device)
    denoiser = _denoiser(pipeline)
    # Compiling only the repeated block takes seconds, not minutes. Triton needs a C compiler.
    if settings.compile and getattr(denoiser, "_repeated_blocks", None) and shutil.which("cc"):
        denoiser.compile_repeated_blocks(dynamic=True)
    return pipeline.to(device)


def _arguments(settings: GeneratorSettings, pipeline: Any) -> dict[str, Any]:
    accepted = inspect.signature(pipeline.__call__).parameters
    wanted: dict[str, Any] = {
        "num_inference_steps": settings.steps,
        "guidance_scale": settings.guidance,
        "width": settings.width,
        "height": settings.height,
        "negative_prompt": settings.negative_prompt,
        "max_sequence_length": settings.token_limit if "max_sequence_length" in accepted else None,
    }
    arguments = {name: value for name, value in wanted.items() if value is not None}
    arguments |= settings.options
    if unknown := {"prompt", "generator", *arguments} - accepted.keys():
        raise JobError(
            f"{type(pipeline).__name__} takes no {', '.join(sorted(unknown))}. Check that "
            f"{settings.model} is a text-to-image model, and the generator's settings."
        )
    return {name: value for name, value in VERBATIM.items() if name in accepted} | arguments


def _token_limit(settings: GeneratorSettings, pipeline: Any, tokenizer: Any) -> int:
    parameter = inspect.signature(pipeline.__call__).parameters.get("max_sequence_length")
    own: int = getattr(tokenizer, "model_max_length", 0)
    limit = settings.token_limit or (parameter and parameter.default) or own
    # CLIP has no positions past its own limit, whatever the pipeline is asked for.
    return min(limit, own) if type(tokenizer).__name__.startswith("CLIP") else limit


def _denoiser(pipeline: Any) -> Any:
    return getattr(pipeline, "transformer", None) or getattr(pipeline, "unet", None)


def _native_side(pipeline: Any) -> int:
    denoiser = _denoiser(pipeline)
    latent = getattr(pipeline, "default_sample_size", None) or getattr(
        getattr(denoiser, "config", None), "sample_size", None
    )
    scale = getattr(pipeline, "vae_scale_factor", 1)
    return int(latent * scale) if isinstance(latent, int) else USUAL_SIDE
