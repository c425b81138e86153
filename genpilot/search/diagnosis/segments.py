"""Exact spans of a prompt in any script: its segments (equation 1), and how edits go back in."""

from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import regex

from genpilot.records import Segment
from genpilot.search.proposal.exact import quoted_places

# Scripts that use no spaces have marks of their own, which need none after them.
SENTENCE_END = regex.compile(r"(?<=\p{STerm})(?:\s++|(?<![.!?]))(?=[^\p{P}\s])|\n(?=\S)")
# Where a passage may end, best first.
BREAKS = (SENTENCE_END, regex.compile(r"\p{Term}\s+|[，、；]"), regex.compile(r"\s+"))
LAST_MARKS = regex.compile(r"(?r)[\p{Term}…]*\Z")
# Bytes. A shorter piece joins a neighbour: alone, it says too little to rewrite.
SHORTEST = 40


def segments_of(prompt: str, openings: Sequence[str]) -> list[Segment]:
    """Segments that cover all of the prompt. Unless the openings are in it, its sentences."""
    starts = _starts(prompt, openings) or [end.end() for end in SENTENCE_END.finditer(prompt)]
    cuts, quoted = [0], quoted_places(prompt)
    for start in (start for start in starts if start - 1 not in quoted or start not in quoted):
        sides = prompt[cuts[-1] : start], prompt[start : start + SHORTEST]
        if all(len(side.encode()) >= SHORTEST for side in sides):
            cuts.append(start)
    return _spans(prompt, cuts)


def passages_of(prompt: str, size: int) -> list[Segment]:
    """Spans of at most `size` bytes that cover the prompt, and end with a sentence if they can."""
    cuts, quoted = [0], quoted_places(prompt)
    while True:
        window = prompt[cuts[-1] : cuts[-1] + size].encode()[:size].decode(errors="ignore")
        if cuts[-1] + len(window) == len(prompt):
            return _spans(prompt, cuts)
        ends = (
            max(
                (m.end() for m in mark.finditer(window) if cuts[-1] + m.end() - 1 not in quoted),
                default=0,
            )
            for mark in BREAKS
        )
        cuts.append(cuts[-1] + next((end for end in ends if end > len(window) // 3), len(window)))


def locate(span: str, passage: Segment, segments: Sequence[Segment]) -> int:
    """The segment in which the passage has these words, or the most of them in a row."""
    text, span = passage.text.lower(), span.lower()[: len(passage.text)]
    if (start := text.find(span)) < 0:
        start, _, size = SequenceMatcher(None, text, span, autojunk=False).find_longest_match()
    else:
        size = len(span)
    middle = passage.start + start + size // 2
    return max(0, bisect_right(segments, middle, key=lambda segment: segment.start) - 1)


def splice(prompt: str, segments: Sequence[Segment], wordings: Sequence[str]) -> str:
    """The prompt with each segment reworded. Each keeps the marks that it ended with."""
    parts, position = [], 0
    for segment, wording in zip(segments, wordings, strict=True):
        marks = _last_marks(segment.text)
        # One that stops in mid-sentence must not gain a full stop.
        if marks or prompt[segment.end : segment.end + 2].strip(" ").islower():
            wording = wording.removesuffix(_last_marks(wording)) + marks
        parts += [prompt[position : segment.start], wording]
        position = segment.end
    return "".join([*parts, prompt[position:]])


def _last_marks(text: str) -> str:
    found = LAST_MARKS.search(text)
    return found[0] if found else ""


def _starts(prompt: str, openings: Sequence[str]) -> list[int]:
    starts, position = [], 0
    for opening in filter(None, map(str.strip, openings)):
        if (start := prompt.find(opening, position)) < 0:
            return []
        starts.append(start)
        position = start + len(opening)
    return starts


def _spans(prompt: str, cuts: Sequence[int]) -> list[Segment]:
    spans = []
    for start, end in pairwise([*cuts, len(prompt)]):
        if text := prompt[start:end].strip():
            start = prompt.index(text, start)
            spans.append(Segment(text=text, start=start, end=start + len(text)))
    return spans
