"""Render a role's template into chat turns.

A line of `---` parts the turns, which alternate between user and assistant. What comes before
the last turn should not depend on the prompt, so that a server can keep it cached.
"""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import SandboxedEnvironment

from genpilot.configs.settings import Settings
from genpilot.ports import JobError, UsageError

FOLDER = Path(__file__).with_name("templates")
# What a tokenizer would take for an image or the end of a turn: <|im_end|>, <image>, </s>.
CONTROL_TOKEN = re.compile(r"<(?=[|｜]|/?[\w-]+>)")


def _as_text(value: object) -> str:
    return CONTROL_TOKEN.sub(r"\\u003c", str(value))


# A template can come from the settings of someone else's folder.
_jinja = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, finalize=_as_text)
_jinja.filters["quote"] = lambda text: json.dumps(text, ensure_ascii=False)


@cache
def _default(name: str) -> str:
    return (FOLDER / f"{name}.jinja").read_text("utf-8")


@cache
def _turns(source: str) -> list[Template]:
    # Parted before rendering, so that no value can start a turn.
    return [_jinja.from_string(turn) for turn in source.split("\n---\n")]


def render(name: str, source: str | None, /, **values: Any) -> tuple[str, ...]:
    try:
        return tuple(turn.render(values).strip() for turn in _turns(source or _default(name)))
    except (TemplateError, TypeError) as error:
        raise JobError(f"roles.{name}.template cannot be filled in: {error}.") from None


@cache
def variables_of(source: str) -> set[str]:
    return meta.find_undeclared_variables(_jinja.parse(source))


def check_templates(settings: Settings) -> None:
    """A user's template may use the variables that the role's default one does."""
    for name, role in settings.roles.items():
        if not role.template:
            continue
        try:
            turns = _turns(role.template)
        except TemplateError as error:
            raise UsageError(f"roles.{name}.template is not valid Jinja: {error}") from None
        if len(turns) % 2 == 0:
            raise UsageError(f"roles.{name}.template must begin and end with the user's turn.")
        used, known = variables_of(role.template), variables_of(_default(name))
        if used - known:
            raise UsageError(
                f"roles.{name}.template uses {', '.join(sorted(used - known))}. "
                f"That role is given only: {', '.join(sorted(known)) or 'its image'}."
            )


def fingerprint(*roles: str) -> str:
    """A hash of these roles' default templates, or else of all, with the lists beside them."""
    paths = [FOLDER / f"{role}.jinja" for role in roles]
    paths = paths or sorted([*FOLDER.glob("*.jinja"), *FOLDER.parent.glob("*.yaml")])
    return hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode()).hexdigest()
