"""Images a second on a GPU: our generator against a plain diffusers loop. Nothing is downloaded.

    python -m benchmarks.gpu z-image-turbo
    python -m benchmarks.gpu sd14
    python -m benchmarks.gpu flux-schnell

The architecture is full size, with random weights. `--tiny` shrinks it, to check the script on
any machine.
"""

import argparse
import asyncio
import gc
import json
import tempfile
import time
from contextlib import aclosing
from typing import Any

import diffusers as d
import numpy as np
import torch
import transformers as t
from PIL import Image

from genpilot.configs.load import load_settings, parse_values
from genpilot.configs.settings import GeneratorSettings, locate
from genpilot.models.diffusion import Diffusion
from genpilot.models.hardware import device_type


def prompt(index: int) -> str:
    """Real prompts differ in length, which a compiled model must bear."""
    return "a kite " * (2 + 7 * index % 33)


def word_tokenizer() -> Any:
    words = ("<pad>", "</s>", "<unk>", "▁", "▁a", "▁kite")
    tokenizer = t.T5Tokenizer(vocab=[(word, -1.0) for word in words], extra_ids=0)
    tokenizer.chat_template = "{{ messages[0].content }}"
    return tokenizer


def tokenizer() -> Any:
    return t.CLIPTokenizer.from_pretrained(locate("builtin:demo/shapes/tokenizer"))


def clip(tiny: bool) -> Any:
    size = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    return t.CLIPTextModel(t.CLIPTextConfig(num_hidden_layers=1 if tiny else 12, **size))


def autoencoder(tiny: bool, channels: int) -> Any:
    return d.AutoencoderKL(
        block_out_channels=(32,) * 4 if tiny else (128, 256, 512, 512),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=2,
        latent_channels=channels,
        shift_factor=0.0,
    )


def sd14(tiny: bool) -> Any:
    """The stock UNet is SD 1.4's, but for its text width. There is no safety checker."""
    small = {"block_out_channels": (32,) * 4} if tiny else {}
    unet = d.UNet2DConditionModel(sample_size=64, cross_attention_dim=768, **small)
    scheduler = d.PNDMScheduler(skip_prk_steps=True, steps_offset=1)
    parts = autoencoder(tiny, 4), clip(tiny), tokenizer(), unet, scheduler
    return d.StableDiffusionPipeline(*parts, None, None, requires_safety_checker=False)


def flux(tiny: bool) -> Any:
    """The stock transformer configuration is FLUX.1-schnell's, and the text encoder is T5-XXL."""
    small = {"num_layers": 1, "num_single_layers": 1, "num_attention_heads": 1} if tiny else {}
    size = {"d_ff": 8, "num_layers": 1, "num_heads": 1, "vocab_size": 8}
    if not tiny:
        size = {"d_ff": 10240, "num_layers": 24, "num_heads": 64}
    t5 = t.T5EncoderModel(t.T5Config(d_model=4096, feed_forward_proj="gated-gelu", **size))
    parts = autoencoder(tiny, 16), clip(tiny), tokenizer(), t5, word_tokenizer()
    return d.FluxPipeline(
        d.FlowMatchEulerDiscreteScheduler(), *parts, d.FluxTransformer2DModel(**small)
    )


def z_image(tiny: bool) -> Any:
    """The stock transformer configuration is Z-Image's, and the text encoder is Qwen3-4B."""
    small = {"dim": 128, "n_layers": 1, "n_heads": 1, "n_kv_heads": 1} if tiny else {}
    size = {"intermediate_size": 9728, "num_hidden_layers": 36}
    if tiny:
        size = {"intermediate_size": 8, "num_hidden_layers": 2, "vocab_size": 8}
    encoder = t.Qwen3Model(t.Qwen3Config(hidden_size=2560, num_key_value_heads=8, **size))
    transformer = d.ZImageTransformer2DModel(**small)
    for token in (transformer.x_pad_token, transformer.cap_pad_token):
        token.data.zero_()
    scheduler = d.FlowMatchEulerDiscreteScheduler()
    return d.ZImagePipeline(
        scheduler, autoencoder(tiny, 16), encoder, word_tokenizer(), transformer
    )


def plain_loop(settings: GeneratorSettings, images: int) -> tuple[float, list[Image.Image]]:
    """One image at a time in bfloat16, as a model card would have it. Nothing is encoded as PNG."""
    pipeline = d.DiffusionPipeline.from_pretrained(settings.model, dtype=torch.bfloat16)
    pipeline.to(device_type(settings)).set_progress_bar_config(disable=True)
    arguments = {
        "num_inference_steps": settings.steps,
        "guidance_scale": settings.guidance,
        "width": settings.width,
        "height": settings.height,
    } | ({"max_sequence_length": settings.token_limit} if hasattr(pipeline, "transformer") else {})
    pipeline(prompt(0), **arguments)
    started = time.monotonic()
    drawn = [
        pipeline(prompt(n), generator=torch.Generator().manual_seed(n), **arguments).images[0]
        for n in range(images)
    ]
    return time.monotonic() - started, drawn


async def tuned(settings: GeneratorSettings, images: int) -> tuple[list[float], list[Image.Image]]:
    """The seconds of a first pass, which compiles, and of a second."""
    seconds = []
    async with aclosing(Diffusion(settings)) as generator:
        for _ in range(2):
            started = time.monotonic()
            drawn = await asyncio.gather(*(generator.draw(prompt(n), n) for n in range(images)))
            seconds.append(time.monotonic() - started)
    return seconds, [picture.open() for picture in drawn]


def difference(ones: list[Image.Image], others: list[Image.Image]) -> float:
    """The mean difference of a pixel's channel, out of 255."""
    return float(np.abs(np.array(ones, dtype=np.int16) - np.array(others)).mean())


def measure(settings: GeneratorSettings, images: int) -> dict[str, float]:
    plain, expected = plain_loop(settings, images)
    gc.collect()
    if on_gpu := torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    (first, ours), drawn = asyncio.run(tuned(settings, images))
    return {
        "plain_per_second": images / plain,
        "tuned_per_second": images / ours,
        "ratio": plain / ours,
        "warm_up_seconds": first - ours,
        "peak_gib": torch.cuda.max_memory_allocated() / 2**30 if on_gpu else 0,
        "pixels_from_plain": difference(expected, drawn),
        "pixels_from_another_seed": difference(expected[1:], drawn[:-1]),
    }


def main() -> None:
    builders = {"z-image-turbo": z_image, "sd14": sd14, "flux-schnell": flux}
    parser = argparse.ArgumentParser(description="Measure the generator on a GPU.")
    parser.add_argument("preset", choices=builders)
    parser.add_argument("--images", type=int, default=32)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--tiny", action="store_true")
    args = parser.parse_args()
    if not (args.tiny or torch.cuda.is_available()):
        parser.error("there is no CUDA GPU; --tiny runs without one")
    with tempfile.TemporaryDirectory() as folder:
        torch.set_default_dtype(torch.bfloat16)
        with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
            builders[args.preset](args.tiny).save_pretrained(folder)
        torch.set_default_dtype(torch.float32)
        small = {"generator.width": 64, "generator.height": 64, "generator.steps": 2}
        values = {"generator.model": folder, "generator.device": "auto"}
        values |= (small if args.tiny else {}) | parse_values(args.set)
        figures = measure(load_settings([args.preset], values).generator, args.images)
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
