"""Faster kernels for a transformers model in bfloat16 on an x86 CPU.

Each computes what the stock one does, up to bfloat16's rounding.
"""

from functools import partial
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUTanh
from transformers.masking_utils import eager_mask

ATTENTION = "by_head"


def tune(model: Any) -> None:
    AttentionInterface.register(ATTENTION, _attend_by_head)
    AttentionMaskInterface.register(ATTENTION, eager_mask)
    model.set_attn_implementation(ATTENTION)
    for module in model.modules():
        if type(module) is torch.nn.Linear:
            # Otherwise oneDNN lays the weights out anew on every call.
            packed = torch.ops.mkldnn._reorder_linear_weight(module.weight.detach(), 16)
            module.forward = partial(_linear, packed, module.bias)  # type: ignore[method-assign]
        elif type(module) is GELUTanh:
            # The exact function has a kernel ten times as fast as its approximation's.
            module.forward = torch.nn.functional.gelu


def _linear(packed: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")


def _attend_by_head(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Plain attention, a few heads at a time, so that the weights stay in the CPU's cache."""
    batch, heads, length, _width = query.shape
    groups, span = key.shape[1:3]
    step = max(1, 2**20 // (heads // groups * length * span))
    queries = (query * scaling).reshape(batch, groups, -1, query.shape[-1])
    outputs = []
    for q, k, v in zip(*(t.split(step, 1) for t in (queries, key, value)), strict=True):
        weights = q @ k.contiguous().mT
        if attention_mask is not None:
            weights.view(batch, -1, length, span).add_(attention_mask)
        outputs.append(weights.softmax(-1) @ v.contiguous())
    return torch.cat(outputs, 1).view(batch, heads, length, -1).transpose(1, 2).contiguous(), None
