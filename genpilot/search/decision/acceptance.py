"""What a search's winner must show before the user gets it."""

from genpilot.configs.settings import SearchSettings
from genpilot.search.context import Search
from genpilot.search.decision.confirm import confirm
from genpilot.search.decision.policy import Ruling


class Higher:
    """The paper's rule: a higher score in the search is enough. `reserve` is in images."""

    def __init__(self, options: SearchSettings) -> None:
        self.reserve = 0

    def considers(self, lead: float) -> bool:
        """Whether a lone rewrite with this lead over the original is ruled on at all."""
        return lead > 0

    async def rule(self, search: Search, winner: int) -> Ruling:
        return Ruling("improved", "It scored higher in the search. No fresh seeds tested it.")


class Always(Higher):
    def considers(self, lead: float) -> bool:
        return True

    async def rule(self, search: Search, winner: int) -> Ruling:
        return Ruling("rewritten", "It was taken whatever it scored.")


class Confirmed(Higher):
    def __init__(self, options: SearchSettings) -> None:
        self.reserve = 2 * options.looks[-1]

    async def rule(self, search: Search, winner: int) -> Ruling:
        test = await confirm(search, winner)
        found = f"On {test.samples} fresh seeds the best rewrite gains {test.gain:+.2f}"
        if test.passed:
            return Ruling("improved", f"{found} (p = {test.p_value:.1g}).", test)
        return Ruling("no_gain", f"{found}, which does not prove it better.", test)
