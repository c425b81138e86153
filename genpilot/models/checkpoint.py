"""A generator in a single file, as Civitai and ComfyUI have them."""

from functools import cache
from pathlib import Path
from typing import Any

from genpilot.configs.settings import GeneratorSettings, ModelSettings, locate
from genpilot.ports import UsageError

SUFFIXES = (".safetensors", ".ckpt")


def is_single_file(model: ModelSettings) -> bool:
    return isinstance(model, GeneratorSettings) and model.model.endswith(SUFFIXES)


def source_of(model: ModelSettings) -> str:
    """The folder or repository of a model, or of the pipeline that its single file is made for."""
    if not (isinstance(model, GeneratorSettings) and is_single_file(model)):
        return model.model
    if not Path(model.model).is_file():
        raise UsageError(f"generator.model is {model.model}, and there is no such file.")
    return model.base or _recognised(model.model)


@cache
def _recognised(path: str) -> str:
    from diffusers.loaders import single_file_utils as files

    try:
        found = files.fetch_diffusers_config(files.load_single_file_checkpoint(path))
    except (OSError, ValueError) as error:
        raise UsageError(f"generator.model, {path}, is no checkpoint: {error}") from None
    return str(found["pretrained_model_name_or_path"])


def from_single_file(settings: GeneratorSettings, **options: Any) -> Any:
    """A file that lacks a part gives only its denoiser, and the base gives the rest."""
    import diffusers
    from diffusers.loaders.single_file_utils import SingleFileComponentError

    base = locate(source_of(settings))
    index = diffusers.DiffusionPipeline.load_config(base, revision=settings.revision)
    pipeline, own = getattr(diffusers, index["_class_name"]), {"config": base}
    try:
        return pipeline.from_single_file(settings.model, **own, **options)
    except SingleFileComponentError:
        part = "transformer" if "transformer" in index else "unet"
    denoiser = getattr(diffusers, index[part][1]).from_single_file(
        settings.model, **own, subfolder=part, dtype=options["dtype"]
    )
    return pipeline.from_pretrained(base, **{part: denoiser}, variant=settings.variant, **options)
