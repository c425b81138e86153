"""Seeds that depend only on the run, the prompt and what they are for."""

import hashlib

from genpilot.records import Purpose

# Each purpose has its own range, so an evaluation's seed is never one that the search saw.
RANGE = 2**29
RANGES: tuple[Purpose, ...] = ("search", "confirmation", "evaluation", "audit")


def derive(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) % RANGE


def image_seed(run_seed: int, key: str, purpose: Purpose, index: int, stream: int = 0) -> int:
    """The `index`th seed of a purpose. Candidates in different streams share no seeds."""
    return RANGES.index(purpose) * RANGE + (derive(run_seed, key, purpose, stream) + index) % RANGE


def choice_seed(run_seed: int, key: str, index: int) -> int:
    """For choosing prompts by their scores. A figure on these seeds would measure that choice."""
    return image_seed(run_seed, key, "confirmation", index, stream=-1)
