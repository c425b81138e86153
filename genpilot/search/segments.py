"""Tie the decomposition agent's pieces to exact spans of the prompt (equation 1)."""

import re
from collections.abc import Sequence
from itertools import pairwise

from genpilot.configs.settings import MAX_SEGMENTS
from genpilot.records import Segment

SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=\S)|(?<=[。！？])(?=\S)|\n\s*(?=\S)")
# Characters. A shorter piece joins a neighbour: alone, it says too little to check or rewrite.
SHORTEST = 40


def segments_of(prompt: str, pieces: Sequence[str]) -> list[Segment]:
    """Segments that cover all of the prompt: words that the agent skipped join a neighbour.

    If the pieces are not spans of the prompt, in order, the segments are its sentences.
    """
    starts = _starts(prompt, pieces) or [0, *(end.end() for end in SENTENCE_END.finditer(prompt))]
    cuts = [0]
    for start in starts:
        if min(start - cuts[-1], len(prompt) - start) >= SHORTEST:
            cuts.append(start)
    spans = pairwise([*cuts[:: -(-len(cuts) // MAX_SEGMENTS)], len(prompt)])
    return [_trimmed(prompt, start, end) for start, end in spans if prompt[start:end].strip()]


def whole(prompt: str) -> Segment:
    return _trimmed(prompt, 0, len(prompt))


def splice(prompt: str, spans: Sequence[Segment], pieces: Sequence[str]) -> str:
    """The prompt with each span replaced by its piece, and all else as it was."""
    for span, piece in reversed(list(zip(spans, pieces, strict=True))):
        follows = prompt[span.end :].strip()
        # A rewrite often loses the mark that parted its span from the next.
        mark = span.text[-1] if follows and span.text[-1] in ".,;:。，；" else ""
        ending = mark if piece[-1] not in ".,;:!?。，；！？" else ""
        prompt = prompt[: span.start] + piece + ending + prompt[span.end :]
    return prompt


def _starts(prompt: str, pieces: Sequence[str]) -> list[int]:
    starts, position = [], 0
    for piece in filter(None, map(str.strip, pieces)):
        if (start := prompt.find(piece, position)) < 0:
            return []
        starts.append(start)
        position = start + len(piece)
    return starts


def _trimmed(prompt: str, start: int, end: int) -> Segment:
    text = prompt[start:end].strip()
    start = prompt.index(text, start)
    return Segment(text=text, start=start, end=start + len(text))
