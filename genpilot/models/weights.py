"""How much memory a model's weights take, found without downloading them."""

import json
import logging
import math
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from fsspec.core import url_to_fs

from genpilot.configs.settings import AgentSettings, GeneratorSettings, ModelSettings, locate
from genpilot.models.checkpoint import source_of
from genpilot.records import Record

GIB = 2**30
log = logging.getLogger(__name__)


class Weights(Record, frozen=True):
    """`sizes.yaml` explains the units."""

    parts: tuple[float, ...] = (0,)
    cache: float = 0


KNOWN = {
    name: Weights(**row)
    for name, row in yaml.safe_load(Path(__file__).with_name("sizes.yaml").read_bytes()).items()
}


def weigh(model: ModelSettings, offline: bool = False) -> Weights:
    """Nothing, if the sizes cannot be had: the model is then given a try."""
    name = source_of(model)
    local = Path(folder := locate(name)).exists()
    if name in KNOWN or (offline and not local):
        found = KNOWN.get(name, Weights())
    else:
        try:
            found = _measure(model, folder if local else f"hf://{name}@{model.revision or 'main'}")
        except Exception as error:  # The hub, the files and the configuration each have their own.
            log.warning("The size of %s is unknown, so it may not fit: %.200s", name, error)
            return Weights()
    width = 2 if model.dtype == "float32" else 1
    return Weights(parts=tuple(width * part for part in found.parts), cache=width * found.cache)


def _measure(model: ModelSettings, url: str) -> Weights:
    fs, root = url_to_fs(url)
    if isinstance(model, GeneratorSettings):
        index = json.loads(fs.cat_file(f"{root}/model_index.json"))
        by_part: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
        for file in map(PurePosixPath, fs.glob(f"{root}/*/*.safetensors")):
            variant = re.search(r"\.([a-z]\w*)", file.stem)
            by_part[file.parent.name][variant and variant[1]].append(str(file))
        parts = [
            variants.get(model.variant) or next(iter(variants.values()))
            for part, variants in by_part.items()
            if part in index
        ]
    else:
        parts = [fs.glob(f"{root}/model*.safetensors")]
    if not any(parts):
        raise FileNotFoundError("it has no safetensors files")
    sizes = tuple(sum(_loaded_bytes(fs, file) for file in files) / GIB for files in parts)
    return Weights(parts=sizes, cache=_cache(model) if isinstance(model, AgentSettings) else 0)


def _loaded_bytes(fs: Any, file: str) -> int:
    """From its header. Wider floats are loaded at 16 bits, and quantized weights as they are."""
    length = int.from_bytes(fs.cat_file(file, 0, 8), "little")
    tensors = json.loads(fs.cat_file(file, 8, 8 + length))
    tensors.pop("__metadata__", None)
    return sum(
        2 * math.prod(tensor["shape"])
        if tensor["dtype"] in ("F32", "F64")
        else tensor["data_offsets"][1] - tensor["data_offsets"][0]
        for tensor in tensors.values()
    )


def _cache(model: AgentSettings) -> float:
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(
        locate(model.model), revision=model.revision, trust_remote_code=False
    )
    text = config.get_text_config()
    kinds = getattr(text, "layer_types", None)
    layers = kinds.count("full_attention") if kinds else text.num_hidden_layers
    heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    return float(layers * heads * width * 4 / 1024)  # A key and a value, of two bytes each.
