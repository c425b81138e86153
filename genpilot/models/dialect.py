"""The parameters that one server does not take: from its preset, and then from its refusals."""

import re
from collections.abc import Iterable

from genpilot.models.endpoint import Body, Rejected


class Dialect:
    """`optional` are the parameters that the caller can do without."""

    def __init__(self, optional: Iterable[str], omitted: Iterable[str]) -> None:
        self._optional, self.omitted = set(optional), set(omitted)

    def spoken(self, body: Body) -> Body:
        return {name: value for name, value in body.items() if name not in self.omitted}

    def learn(self, refusal: Rejected, sent: Iterable[str]) -> bool:
        """Leave out from now on what the refusal names. False if that changes nothing."""
        named = named_in(refusal, self._optional.intersection(sent))
        self.omitted |= named
        return bool(named)


def named_in(refusal: Rejected, parameters: Iterable[str]) -> set[str]:
    return {name for name in parameters if re.search(rf"\b{name}\b", refusal.words, re.IGNORECASE)}
