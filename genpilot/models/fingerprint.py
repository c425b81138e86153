"""Tell one set of local weights from another, by reading a few megabytes of them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from huggingface_hub import errors, model_info

from genpilot.configs.settings import GeneratorSettings, ModelSettings, locate

WHOLE = 64 * 2**20  # A file up to this size is read in full.
BLOCK, BLOCKS = 4_096, 512
# What a loader reads. A trainer may go on writing logs and its own state beside them.
LOADED = {".safetensors", ".bin", ".ckpt", ".gguf", ".json", ".txt", ".model", ".jinja"}
ASIDE = (".", "checkpoint-", "trainer_state", "optimizer")


def fingerprints(models: Mapping[str, ModelSettings]) -> dict[str, str]:
    """By setting, as in `generator.lora`. A model from the hub is known by its commit instead."""
    found = {}
    for name, model in models.items():
        for key in (
            ("model", "base", "lora") if isinstance(model, GeneratorSettings) else ("model",)
        ):
            if not (model.loaded_here and (source := getattr(model, key))):
                continue
            if (path := Path(locate(source))).exists():
                found[f"{name}.{key}"] = fingerprint(path)
            elif key == "lora":
                with suppress(OSError, errors.HfHubHTTPError, errors.HFValidationError):
                    found[f"{name}.{key}"] = str(model_info(source).sha)
    return found


def fingerprint(path: Path) -> str:
    """Of the content alone, so that a copy has the same."""
    inside = (file.relative_to(path) for pattern in ("*", "*/*") for file in path.glob(pattern))
    names = [
        n for n in inside if n.suffix in LOADED and not any(p.startswith(ASIDE) for p in n.parts)
    ]
    digest = hashlib.sha256()
    for name in sorted(names) if path.is_dir() else [Path()]:
        size = (path / name).stat().st_size
        digest.update(f"{name} {size}".encode())
        with (path / name).open("rb", buffering=0) as file:
            for start, length in sorted(_samples(file, size)):
                file.seek(start)
                digest.update(file.read(length))
    return digest.hexdigest()[:16]


def _samples(file: IO[bytes], size: int) -> Iterator[tuple[int, int]]:
    """Blocks spread over a large file, and the start, middle and end of each tensor in it."""
    if size <= WHOLE:
        yield 0, size
        return
    yield from (((size - BLOCK) * n // BLOCKS, BLOCK) for n in range(BLOCKS + 1))
    if (header := int.from_bytes(file.read(8), "little")) < WHOLE:
        with suppress(ValueError):  # It is not in the format safetensors.
            tensors = json.loads(file.read(header))
            for start, end in (t["data_offsets"] for t in tensors.values() if "data_offsets" in t):
                for place in (start, (start + end) // 2, max(start, end - BLOCK)):
                    yield 8 + header + place, BLOCK
