"""Train the demo's latent diffusion model and save it as a stock diffusers pipeline.

    python -m benchmarks.shapes.train genpilot/configs/demo/shapes

Each stage keeps a checkpoint in --work, so the same command goes on after an interruption.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
import torch
from diffusers import AutoencoderTiny, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from tokenizers import pre_tokenizers, trainers
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from benchmarks.shapes.world import random_scene, render

SCENES = 12_000
TOKENS = 77
WIDTH = 64
NATIVE_BFLOAT16 = torch.cpu.get_capabilities().get("avx512_bf16", False)


def fit(
    model: torch.nn.Module, loss: Callable[[], torch.Tensor], steps: int, checkpoint: Path
) -> None:
    """AdamW with a short warm-up and linear decay."""
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), fused=True)
    done = 0
    if checkpoint.exists():
        done, weights, moments = torch.load(checkpoint)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    for step in range(done + 1, steps + 1):
        torch.manual_seed(step)
        optimizer.param_groups[0]["lr"] = 2e-3 * min(step / 100, 1 - (step - 1) / steps)
        # At this size, plain attention trains twice as fast as the fused kernel.
        with torch.autocast("cpu", enabled=NATIVE_BFLOAT16), sdpa_kernel(SDPBackend.MATH):
            value = loss()
        optimizer.zero_grad()
        value.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 100 == 0 or step == steps:
            torch.save((step, model.state_dict(), optimizer.state_dict()), f"{checkpoint}.tmp")
            Path(f"{checkpoint}.tmp").replace(checkpoint)
            print(f"{checkpoint.stem} {step}/{steps} loss {value.item():.4f}", flush=True)
    model.eval()


def train_tokenizer(captions: list[str]) -> CLIPTokenizer:
    """CLIP's byte-level BPE with merges learned from the captions, so any text has a spelling."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    blank = CLIPTokenizer()
    # The trainer only learns the word-final form of bytes that it has seen at the end of a word.
    learner = blank.backend_tokenizer
    learner.train_from_iterator(
        captions, trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False)
    )
    merges = [tuple(pair) for pair in json.loads(learner.to_str())["model"]["merges"]]
    pieces = [
        *alphabet,
        *(byte + "</w>" for byte in alphabet),
        *("".join(pair) for pair in merges),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    vocab = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    return CLIPTokenizer(vocab=vocab, merges=merges, model_max_length=TOKENS)


def train_autoencoder(
    images: torch.Tensor, steps: int, work: Path
) -> tuple[AutoencoderTiny, torch.Tensor]:
    """Return the autoencoder, and the images' latents with zero mean and unit variance."""
    torch.manual_seed(0)
    vae = AutoencoderTiny(
        encoder_block_out_channels=(16,) * 4,
        decoder_block_out_channels=(16,) * 4,
        num_encoder_blocks=(0, 1, 1, 1),
        num_decoder_blocks=(2, 1, 1, 0),
    ).to(memory_format=torch.channels_last)

    def encode(batch: torch.Tensor) -> torch.Tensor:
        # Normalising inside the loop teaches the decoder the very latents that diffusion draws.
        return functional.batch_norm(vae.encoder(batch), None, None, training=True)

    def loss() -> torch.Tensor:
        batch = images[torch.randint(len(images), (16,))]
        latents = encode(batch)
        decoded = vae.decoder(latents + 0.1 * torch.randn_like(latents))
        return functional.mse_loss(decoded, batch) + 0.2 * functional.l1_loss(decoded, batch)

    fit(vae, loss, steps, work / "autoencoder.pt")
    with torch.no_grad():
        latents = torch.cat([encode(batch) for batch in images.split(500)])
    return vae.to(memory_format=torch.contiguous_format), latents.contiguous()


def train_denoiser(
    latents: torch.Tensor,
    captions: list[str],
    tokenizer: CLIPTokenizer,
    scheduler: DDIMScheduler,
    steps: int,
    work: Path,
) -> tuple[CLIPTextModel, UNet2DConditionModel]:
    torch.manual_seed(0)
    text_encoder = CLIPTextModel(
        CLIPTextConfig(
            vocab_size=len(tokenizer),
            hidden_size=WIDTH,
            intermediate_size=2 * WIDTH,
            num_hidden_layers=2,
            num_attention_heads=2,
            max_position_embeddings=TOKENS,
            bos_token_id=tokenizer.bos_token_id,
            eos_token_id=tokenizer.eos_token_id,
            pad_token_id=tokenizer.pad_token_id,
        )
    )
    unet = UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(32, 64),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=WIDTH,
        attention_head_dim=4,
        norm_num_groups=8,
        use_linear_projection=True,
    )
    tokens = tokenizer([*captions, ""], padding="max_length", return_tensors="pt").input_ids

    def loss() -> torch.Tensor:
        rows = torch.randint(len(latents), (64,))
        text = tokens[torch.where(torch.rand(64) < 0.1, -1, rows)]
        clean, noise = latents[rows], torch.randn(64, *latents.shape[1:])
        # The caption only matters while the picture is mostly noise, so favour those levels.
        levels = (
            (torch.rand(64) ** 0.4 * scheduler.config.num_train_timesteps).long().clamp(max=999)
        )
        predicted = unet(scheduler.add_noise(clean, noise, levels), levels, text_encoder(text)[0])
        return functional.mse_loss(predicted.sample, scheduler.get_velocity(clean, noise, levels))

    fit(torch.nn.ModuleList([text_encoder, unet]), loss, steps, work / "denoiser.pt")
    return text_encoder, unet


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the demo's diffusion model.")
    parser.add_argument("folder", type=Path, help="where to save the pipeline")
    parser.add_argument("--work", type=Path, default=Path("out/shapes"), help="for checkpoints")
    parser.add_argument("--autoencoder-steps", type=int, default=2500)
    parser.add_argument("--denoiser-steps", type=int, default=12_000)
    args = parser.parse_args()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # It holds for the CPU too.
    args.work.mkdir(parents=True, exist_ok=True)

    rng = Random(0)
    scenes = [random_scene(rng) for _ in range(SCENES)]
    captions = [scene.caption for scene in scenes]
    pixels = torch.from_numpy(np.stack([render(scene.figures) for scene in scenes]))
    tokenizer = train_tokenizer(captions)
    # The trainer breaks ties between merges at random, and a checkpoint needs its own tokens.
    if not (args.work / "tokenizer").exists():
        tokenizer.save_pretrained(args.work / "tokenizer")
    tokenizer = CLIPTokenizer.from_pretrained(args.work / "tokenizer")
    scheduler = DDIMScheduler(
        beta_schedule="squaredcos_cap_v2",
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )
    vae, latents = train_autoencoder(
        pixels.permute(0, 3, 1, 2) / 127.5 - 1, args.autoencoder_steps, args.work
    )
    text_encoder, unet = train_denoiser(
        latents, captions, tokenizer, scheduler, args.denoiser_steps, args.work
    )
    StableDiffusionPipeline(
        vae=vae,
        text_encoder=text_encoder,
        tokenizer=tokenizer,
        unet=unet,
        scheduler=scheduler,
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(args.folder)


if __name__ == "__main__":
    main()
