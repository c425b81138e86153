"""Which words a rewrite changed."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

WORD = re.compile(r"\s+|[\u3040-\u9fff]\s*|[^\W\u3040-\u9fff]+\s*|\W\s*")
CONTEXT = 40  # Characters on each side of what is left out.


class Run(NamedTuple):
    """The runs' `old` parts add up to the old text, and their `new` parts to the new one."""

    changed: bool
    old: str
    new: str


def word_diff(old: str, new: str) -> list[Run]:
    a, b = WORD.findall(old), WORD.findall(new)
    x, y = [word.strip() for word in a], [word.strip() for word in b]
    # The matcher is quadratic, and most rewrites change one passage of a long prompt.
    head = _shared(x, y)
    tail = _shared(x[head:][::-1], y[head:][::-1])
    x_end, y_end = len(x) - tail, len(y) - tail
    matcher = SequenceMatcher(None, x[head:x_end], y[head:y_end], autojunk=x_end - head > 400)
    middle = [(op != "equal", *(head + n for n in ends)) for op, *ends in matcher.get_opcodes()]
    spans = [(False, 0, head, 0, head), *middle, (False, x_end, len(x), y_end, len(y))]
    runs = [Run(bool(changed), "".join(a[i:j]), "".join(b[k:m])) for changed, i, j, k, m in spans]
    return [run for run in runs if run.old or run.new]


def _shared(x: list[str], y: list[str]) -> int:
    return next(
        (n for n, (a, b) in enumerate(zip(x, y, strict=False)) if a != b), min(len(x), len(y))
    )


def gist(old: str, new: str) -> list[Run]:
    """The diff without the middle of what is long and is kept or removed: all new words show."""

    def short(text: str) -> str:
        if len(text) <= 3 * CONTEXT:
            return text
        head, tail = text[:CONTEXT].rsplit(" ", 1)[0], text[-CONTEXT:].split(" ", 1)[-1]
        return f"{head} […] {tail}"

    runs = word_diff(old, new)
    return [Run(r.changed, short(r.old), r.new if r.changed else short(r.new)) for r in runs]
