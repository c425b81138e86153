"""Where a local model runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from genpilot.configs.settings import ModelSettings
from genpilot.ports import OutOfMemory

X86_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def device_type(settings: ModelSettings) -> str:
    if settings.device != "auto":
        return settings.device
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator.type if accelerator else "cpu"


def dtype_for(settings: ModelSettings) -> torch.dtype:
    """`auto` is bfloat16 where the hardware computes in it; emulated, it is slower than float32."""
    if settings.dtype != "auto":
        dtype: torch.dtype = getattr(torch, settings.dtype)
        return dtype
    match device_type(settings):
        case "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        case "cpu":
            native = X86_BFLOAT16
        case _:
            native = False
    return torch.bfloat16 if native else torch.float32


def is_x86_bfloat16(device: torch.device, dtype: torch.dtype) -> bool:
    return X86_BFLOAT16 and device.type == "cpu" and dtype == torch.bfloat16


@contextmanager
def inference(model: str) -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError:
        raise OutOfMemory(
            f"{model} ran out of GPU memory on a single request. Set generator.offload=layers, "
            "lower agent.gpu_share, or use a larger card."
        ) from None
