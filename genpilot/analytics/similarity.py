"""Near-duplicate prompts, and a split between train and validation that keeps them together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from datasketch import MinHash, MinHashLSH
from scipy.cluster.hierarchy import DisjointSet

from genpilot.records import key_of

SIMILAR = 0.7  # The Jaccard similarity of character 4-grams.
# 32 bands of 4 hashes find a pair at that similarity with a chance of 99.98%.
BANDS = (32, 4)
MATES = 8


def shingles(text: str) -> set[bytes]:
    plain = _plain(text)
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


def _likely_pairs(prompts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each prompt with the few before it that share the most bands.

    In a catalog made from a template, all share some band, and all pairs would take days.
    """
    buckets: dict[int, tuple[str, ...]] = {}
    for prompt, sketch in _sketches(prompts):
        shared: Counter[str] = Counter()
        for band in sketch.hashvalues.reshape(BANDS):
            shared.update(mates := buckets.get(name := hash(band.tobytes()), ()))
            buckets[name] = (*mates[1 - MATES :], prompt)
        yield from ((prompt, other) for other, _ in shared.most_common(MATES))


def validation_prompts(prompts: Sequence[str], share: float) -> set[str]:
    """Those whose hash falls in the `share`, so a prompt has one side in every export.

    Near-duplicates go with the first of their group, and a group that would swamp the split trains.
    """
    joined = DisjointSet(prompts)
    for prompt, other in _likely_pairs(prompts):
        if not joined.connected(prompt, other) and are_near(prompt, other):
            joined.merge(prompt, other)
    groups: dict[str, list[str]] = defaultdict(list)
    for prompt in prompts:
        groups[joined[prompt]].append(prompt)
    small = (group for group in groups.values() if len(group) <= max(3, share * len(prompts) / 2))
    return {prompt for group in small if _place(min(group, key=_plain)) < share for prompt in group}


def _place(prompt: str) -> float:
    return int(key_of(_plain(prompt))[:8], 16) / 16**8


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
