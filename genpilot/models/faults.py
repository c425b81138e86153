"""One failed request, in the server's own words, and what kind of failure that is."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

GARBLED = 200  # The server said so, but not in the protocol's form.
FILTERED = re.compile(r"moderation_blocked|content_policy_violation|content_filter")
TOO_LONG = re.compile(r"context.(length|size|window)|prompt is too long|\binput_tokens\b")


@dataclass
class Fault(Exception):
    """`status` is None if no reply came. `wait` is the seconds that the server asked for."""

    status: int | None
    words: str
    wait: float = 0

    @classmethod
    def within(cls, error: Any) -> "Fault":
        """From the error that a gateway sends with status 200."""
        code = error.get("code") if isinstance(error, dict) else None
        return cls(code if code in range(400, 600) else GARBLED, words_of(error))

    @property
    def busy(self) -> bool:
        """The server is there, and asks for patience."""
        return self.status in (429, 503, 529)

    @property
    def passing(self) -> bool:
        """The same request may well succeed in a moment."""
        return self.status is None or self.status >= 500 or self.status in (408, 409, 429)

    @property
    def rejected(self) -> bool:
        """The server read the request, and would turn it down again."""
        return self.status in (400, 403, 413, 422)

    @property
    def unpaid(self) -> bool:
        return self.status == 402 or "insufficient_quota" in self.words

    @property
    def filtered(self) -> bool:
        return bool(FILTERED.search(self.words))

    @property
    def too_long(self) -> bool:
        return self.rejected and bool(TOO_LONG.search(self.words))


def words_of(error: Any) -> str:
    """Each server nests its message and its codes in another way. This is all of them."""

    def texts(value: Any) -> Iterator[str]:
        if isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                yield from texts(inner)
        elif isinstance(value, str) and value:
            yield value

    return "; ".join(dict.fromkeys(texts(error))) or json.dumps(error)
