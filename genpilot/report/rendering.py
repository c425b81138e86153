"""What the report and the review are rendered with. Jinja escapes every value."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from genpilot.analytics.reviewed import WORDS
from genpilot.report.diff import gist

HERE = Path(__file__).parent


class Script(NamedTuple):
    """A page's policy lets the one script with this hash run, and no other."""

    text: str
    hash: str


@cache
def environment(*more: Path) -> Environment:
    jinja = Environment(
        loader=FileSystemLoader([*more, HERE]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "count": "{:,}".format,
        "points": lambda share: f"{100 * share:.0f}",
        "words": lambda name: name.replace("_", " "),
        "decided": WORDS.get,
    }
    jinja.globals["gist"] = gist
    return jinja


def script(own: Path) -> Script:
    text = "".join(path.read_text("utf-8") for path in (HERE / "card.js", own))
    return Script(text, base64.b64encode(hashlib.sha256(text.encode()).digest()).decode())
