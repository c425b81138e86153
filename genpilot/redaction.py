"""Keep keys out of whatever is stored or shown."""

import re
from collections.abc import Collection, Iterator
from typing import Any

HIDDEN = "[hidden]"

SECRET_NAME = re.compile(
    r"((?<!cache_)keys?|token|secret|passw(or)?d|auth(orization)?|credentials?|cookie|signature)"
    r"[_-]?\d*$",
    re.IGNORECASE,
)
SECRET_VALUE = re.compile(
    r"(?<![\w/.-])(sk-[\w-]{20}|hf_[A-Za-z0-9]{30}|AIza[\w-]{30}|(Bearer|Basic) [\w.~+/=-]{16})"
)
# What has a secret's name and is none: a tokenizer's `</s>`, or a short label.
HARMLESS_VALUE = re.compile(r"[<\[].*[>\]]|.{,3}", re.DOTALL)
USER_INFO = re.compile(r"(?<=://)[^\s/]+(?=@)")
# An error may give a path and its query without the scheme.
QUERY = re.compile(r"""(://[^\s?]+\.\w+\?|/[^\s?]*\?(?=[\w%.~-]+=))[^\s'"]*[^\s'".,:)]""")
WORD = re.compile(r"""[^\s"'`<>,;(){}\[\]\\]+""")
RUN, END = 8, 4  # The characters that give a secret away: anywhere in it, and at either end.


def without_credentials(text: str) -> str:
    """The text, less the user, the password and the query of each URL in it."""
    return QUERY.sub(rf"\1{HIDDEN}", USER_INFO.sub(HIDDEN, text))


def redacted(value: Any, name: str = "") -> Any:
    """A model's settings, as JSON, with each secret in them hidden."""
    if isinstance(value, dict):
        return {key: redacted(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [redacted(inner, name) for inner in value]
    if not isinstance(value, str):
        return value
    named = SECRET_NAME.search(name) and not HARMLESS_VALUE.fullmatch(value)
    return HIDDEN if named or SECRET_VALUE.search(value) else without_credentials(value)


def without_secrets(value: Any) -> Any:
    """The same settings, less each entry that is a secret, or that stands for a hidden one."""
    if not isinstance(value, dict):
        return value
    kept = (key for key, inner in value.items() if redacted(inner, key) != HIDDEN)
    return {key: without_secrets(value[key]) for key in kept}


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """The values that `redacted` changes."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else ((name, v) for v in value):
            yield from secrets_in(inner, key)
    elif redacted(value, name) != value:
        yield value.rpartition("Bearer ")[2]


def hide(text: str, secrets: Collection[str]) -> str:
    """Another's text, less each word that holds a part of a secret, as `sk-pr***9fQx` does."""
    runs = {
        secret[start : start + RUN]
        for secret in secrets
        for start in range(max(1, len(secret) - RUN + 1))
        if len(secret) >= END
    }

    def gives_away(word: str) -> bool:
        pieces = [piece for piece in re.split(r"[*.…=:]+", word) if len(piece) >= END]
        ends = (s.startswith(piece) or s.endswith(piece) for s in secrets for piece in pieces)
        return any(ends) or any(run in word for run in runs)

    return WORD.sub(lambda word: HIDDEN if gives_away(word[0]) else word[0], text)
