"""Render a role's template into chat turns.

A line of `---` parts the turns, which alternate between user and assistant. Examples are
earlier turns, because small models follow those far better than an example inside a message.
"""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

FOLDER = Path(__file__).with_name("templates")
# What a tokenizer would take for an image or the end of a turn: <|im_end|>, <image>, </s>.
CONTROL_TOKEN = re.compile(r"<(?=[|｜]|/?[\w-]+>)")


def _as_text(value: object) -> str:
    return CONTROL_TOKEN.sub(r"\\u003c", str(value))


_jinja = Environment(undefined=StrictUndefined, trim_blocks=True, finalize=_as_text)
_jinja.filters["quote"] = lambda text: json.dumps(text, ensure_ascii=False)


@cache
def _turns(name: str) -> list[Template]:
    # Parted before rendering, so that no value can start a turn.
    source = (FOLDER / f"{name}.jinja").read_text("utf-8")
    return [_jinja.from_string(turn) for turn in source.split("\n---\n")]


def render(name: str, **values: Any) -> tuple[str, ...]:
    return tuple(turn.render(values).strip() for turn in _turns(name))


def fingerprint() -> str:
    """A hash of all the wording that agents are given."""
    paths = [*sorted(FOLDER.glob("*.jinja")), FOLDER.with_name("patterns.yaml")]
    return hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode()).hexdigest()
