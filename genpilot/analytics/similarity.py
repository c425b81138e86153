"""Near-duplicate prompts, and a split between train and validation that keeps them together."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from datasketch import MinHash, MinHashLSH
from scipy.cluster.hierarchy import DisjointSet

from genpilot.records import key_of

SIMILAR = 0.7  # The Jaccard similarity of character 4-grams.
# 32 bands of 4 hashes find a pair at that similarity with a chance of 99.98%.
BANDS = (32, 4)


def shingles(text: str) -> set[bytes]:
    plain = " ".join(re.findall(r"\w+", text.casefold()))
    return {plain[start : start + 4].encode() for start in range(max(1, len(plain) - 3))}


def are_near(one: str, other: str) -> bool:
    a, b = shingles(one), shingles(other)
    return len(a & b) >= SIMILAR * len(a | b)


def _sketches(texts: Sequence[str]) -> Iterable[tuple[str, MinHash]]:
    return zip(texts, MinHash.generator(map(shingles, texts)), strict=True)


def resembling(prompts: Sequence[str], others: Iterable[str]) -> set[str]:
    """The prompts that equal one of the others, or nearly do."""
    index = MinHashLSH(params=BANDS)
    for text, sketch in _sketches(list(set(others))):
        index.insert(text, sketch)
    return {
        prompt
        for prompt, sketch in _sketches(prompts)
        if any(are_near(prompt, other) for other in index.query(sketch))
    }


def validation_prompts(prompts: Sequence[str], share: float) -> set[str]:
    """Whole groups of near-duplicates, in an order set by their hashes, to about `share` of all."""
    index, joined = MinHashLSH(params=BANDS), DisjointSet(prompts)
    for prompt, sketch in _sketches(prompts):
        for other in index.query(sketch):
            if not joined.connected(prompt, other) and are_near(prompt, other):
                joined.merge(prompt, other)
        index.insert(prompt, sketch)
    groups: dict[str, list[str]] = defaultdict(list)
    for prompt in prompts:
        groups[joined[prompt]].append(prompt)
    return _fill(sorted(groups.values(), key=lambda g: min(map(key_of, g))), share * len(prompts))


def _fill(groups: Sequence[Collection[str]], wanted: float) -> set[str]:
    chosen: set[str] = set()
    largest = max(groups, key=len, default=None)  # It always trains, so train is never empty.
    for group in groups:
        fits = len(chosen) + len(group) <= max(1, 2 * wanted)
        if len(chosen) < wanted and fits and group is not largest:
            chosen.update(group)
    return chosen
