"""The shift in parts of speech from prompts to their rewrites (the paper's appendix E)."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from genpilot.ports import UsageError

# By the start of the Penn Treebank tag, the more specific first.
PARTS = {
    "NNP": "proper noun",
    "NN": "noun",
    "JJ": "adjective",
    "VB": "verb",
    "RB": "adverb",
    "PRP": "pronoun",
    "CD": "number",
    "DT": "determiner",
    "IN": "preposition",
    "CC": "conjunction",
    "": "other",
}


def speech_shift(prompts: Sequence[str], rewrites: Sequence[str]) -> pa.Table:
    before, after = _shares(prompts), _shares(rewrites)
    return pa.Table.from_pylist(
        [
            {"part": part, "before": old, "after": after[part], "shift": after[part] - old}
            for part, old in before.items()
        ]
    )


def _shares(texts: Sequence[str]) -> dict[str, float]:
    try:
        from textblob.en import tag  # This tagger brings its own English lexicon.
    except ImportError:
        raise UsageError(
            "The part-of-speech tagger is missing. Install genpilot[analysis]."
        ) from None
    counts = Counter(
        next(part for start, part in PARTS.items() if code.startswith(start))
        for text in texts
        for word, code in tag(text)
        if word[0].isalnum()
    )
    return {part: counts[part] / max(counts.total(), 1) for part in PARTS.values()}
