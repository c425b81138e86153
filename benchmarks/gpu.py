"""Images a second on a GPU: our generator against a plain diffusers loop. Nothing is downloaded.

    python -m benchmarks.gpu [z-image-turbo] [flux-schnell] [sd14] [24gb]

The architecture is full size, with random weights. `--tiny` shrinks it, to check the script on
any machine. `24gb` draws with the default generator as it is planned beside its agent on one card
of 24 GB, under a cap of the memory that is left to it.
"""

import argparse
import asyncio
import gc
import json
import time
from contextlib import aclosing
from typing import Any
from unittest.mock import patch

import diffusers as d
import numpy as np
import torch
import transformers as t
from PIL import Image

from genpilot.configs.load import load_settings, parse_values
from genpilot.configs.settings import GeneratorSettings, Offload, locate
from genpilot.models.diffusion import Diffusion
from genpilot.models.hardware import device_type
from genpilot.models.memory import Machine, plan_memory

CARD = 22.0  # GiB, of a card of 24 GB.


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


def plain_loop(
    pipeline: Any, settings: GeneratorSettings, images: int
) -> tuple[float, list[Image.Image]]:
    """One image at a time in bfloat16, as a model card would have it. Nothing is encoded as PNG."""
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


async def tuned(
    pipeline: Any, settings: GeneratorSettings, images: int, offload: Offload = False
) -> tuple[list[float], list[Image.Image]]:
    """The seconds of a first pass, which compiles, and of a second."""
    seconds = []
    with patch.object(d.DiffusionPipeline, "from_pretrained", return_value=pipeline):
        ours = Diffusion(settings, offload=offload)
    async with aclosing(ours) as generator:
        for _ in range(2):
            started = time.monotonic()
            drawn = await asyncio.gather(*(generator.draw(prompt(n), n) for n in range(images)))
            seconds.append(time.monotonic() - started)
    return seconds, [picture.open() for picture in drawn]


def difference(ones: list[Image.Image], others: list[Image.Image]) -> float:
    """The mean difference of a pixel's channel, out of 255."""
    return float(np.abs(np.array(ones, dtype=np.int16) - np.array(others)).mean())


def measure(pipeline: Any, settings: GeneratorSettings, images: int) -> dict[str, float]:
    plain, expected = plain_loop(pipeline, settings, images)
    gc.collect()
    if on_gpu := torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    (first, ours), drawn = asyncio.run(tuned(pipeline, settings, images))
    return {
        "plain_per_second": images / plain,
        "tuned_per_second": images / ours,
        "ratio": plain / ours,
        "warm_up_seconds": first - ours,
        "peak_gib": torch.cuda.max_memory_allocated() / 2**30 if on_gpu else 0,
        "pixels_from_plain": difference(expected, drawn),
        "pixels_from_another_seed": difference(expected[1:], drawn[:-1]),
    }


def capped(pipeline: Any, settings: GeneratorSettings) -> dict[str, Any]:
    plan = plan_memory(load_settings(["qwen3-vl-8b-fp8"]).models(), Machine((CARD,)))
    room = CARD * (1 - sum(berth.share for berth in plan.servers.values()))
    pipeline.to("cpu")
    if on_gpu := torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        whole = torch.cuda.get_device_properties(0).total_memory / 2**30
        torch.cuda.set_per_process_memory_fraction(min(1, room / whole))
    # Without a GPU, there is nowhere to move single layers to.
    (_, seconds), _ = asyncio.run(tuned(pipeline, settings, 2, plan.offload if on_gpu else True))
    peak = torch.cuda.max_memory_reserved() / 2**30 if on_gpu else 0
    return {"offload": plan.offload, "cap_gib": room, "peak_gib": peak, "seconds_each": seconds / 2}


def main() -> None:
    builders = {"z-image-turbo": z_image, "flux-schnell": flux, "sd14": sd14, "24gb": z_image}
    parser = argparse.ArgumentParser(description="Measure the generator on a GPU.")
    parser.add_argument("cases", nargs="*", default=list(builders), help=" | ".join(builders))
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--tiny", action="store_true")
    args = parser.parse_args()
    if not (args.tiny or torch.cuda.is_available()):
        parser.error("there is no CUDA GPU; --tiny runs without one")
    small = {"generator.width": 64, "generator.height": 64, "generator.steps": 2}
    values = {"generator.device": "auto"} | (small if args.tiny else {}) | parse_values(args.set)
    for case in sorted(args.cases, key="24gb".__eq__):  # Its cap stays.
        # Built in place, since to save and load such weights would take minutes.
        torch.set_default_dtype(torch.bfloat16)
        with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
            pipeline = builders[case](args.tiny)
        torch.set_default_dtype(torch.float32)
        pipeline.scheduler = type(pipeline.scheduler).from_config(pipeline.scheduler.config)
        for part in pipeline.components.values():
            if isinstance(part, torch.nn.Module):
                part.eval()
        settings = load_settings([] if case == "24gb" else [case], values).generator
        found = (
            capped(pipeline, settings)
            if case == "24gb"
            else measure(pipeline, settings, args.images)
        )
        rounded = {
            name: round(own, 2) if type(own) is float else own for name, own in found.items()
        }
        print(json.dumps({"case": case} | rounded), flush=True)
        del pipeline
        torch.compiler.reset()
        gc.collect()


if __name__ == "__main__":
    main()
