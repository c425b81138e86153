"""Images a second on a GPU: our generator against a plain diffusers loop. Nothing is downloaded.

    python -m benchmarks.gpu sd14
    python -m benchmarks.gpu flux-schnell

The architecture is full size, with random weights. `--tiny` shrinks it, to check the script on
any machine.
"""

import argparse
import asyncio
import json
import tempfile
import time
from contextlib import aclosing
from typing import Any

import diffusers as d
import torch
import transformers as t

from genpilot import load_settings
from genpilot.configs.settings import GeneratorSettings, locate
from genpilot.models.diffusion import Diffusion
from genpilot.models.hardware import device_type

PROMPT = "a red circle above a blue square"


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
    words = t.T5Tokenizer(
        vocab=[(word, -1.0) for word in ("<pad>", "</s>", "<unk>", "▁")], extra_ids=0
    )
    parts = autoencoder(tiny, 16), clip(tiny), tokenizer(), t5, words
    return d.FluxPipeline(
        d.FlowMatchEulerDiscreteScheduler(), *parts, d.FluxTransformer2DModel(**small)
    )


def plain_loop(settings: GeneratorSettings, images: int) -> float:
    """One image at a time in bfloat16, as a model card would have it. Nothing is encoded as PNG."""
    pipeline = d.DiffusionPipeline.from_pretrained(settings.model, dtype=torch.bfloat16)
    pipeline.to(device_type(settings)).set_progress_bar_config(disable=True)
    arguments = {
        "num_inference_steps": settings.steps,
        "guidance_scale": settings.guidance,
        "width": settings.width,
        "height": settings.height,
    } | ({"max_sequence_length": settings.token_limit} if hasattr(pipeline, "transformer") else {})
    pipeline(PROMPT, **arguments)
    started = time.monotonic()
    for seed in range(images):
        pipeline(PROMPT, generator=torch.Generator().manual_seed(seed), **arguments)
    return images / (time.monotonic() - started)


async def tuned(settings: GeneratorSettings, images: int) -> float:
    async with aclosing(Diffusion(settings)) as generator:
        for _ in ("to warm up and compile", "timed"):
            started = time.monotonic()
            await asyncio.gather(*(generator.draw(PROMPT, seed) for seed in range(images)))
        return images / (time.monotonic() - started)


def main() -> None:
    builders = {"sd14": sd14, "flux-schnell": flux}
    parser = argparse.ArgumentParser(description="Measure the generator on a GPU.")
    parser.add_argument("preset", choices=builders)
    parser.add_argument("--images", type=int, default=32)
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
        values = {"generator.model": folder} | (small if args.tiny else {})
        settings = load_settings([args.preset], values).generator
        plain = plain_loop(settings, args.images)
        torch.cuda.empty_cache()
        ours = asyncio.run(tuned(settings, args.images))
    print(json.dumps({"plain_per_second": plain, "tuned_per_second": ours, "ratio": ours / plain}))


if __name__ == "__main__":
    main()
