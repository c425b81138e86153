"""How a rewriter is trained."""

from collections.abc import Callable
from dataclasses import dataclass

# Apache-2.0, writes many languages, does not think first, and trains on a card of 24 GB.
BASE = "Qwen/Qwen3-4B-Instruct-2507"

OnStep = Callable[[str, int, int], None]  # The stage, its steps so far, and all its steps.


@dataclass(frozen=True)
class Schedule:
    """Of SFT. DPO takes one epoch, at a twentieth of the rate."""

    epochs: float = 3
    learning_rate: float = 4e-4
    batch_size: int = 8
    rank: int = 32
