"""The run's gain, from the pairs of images that its audit drew."""

from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtrit

from genpilot.analytics.queries import sql
from genpilot.io.database import Database
from genpilot.io.playbooks import PLAYBOOK, read_playbook
from genpilot.io.storage import Folder

FEWEST = 20  # Pairs, for an interval that can be trusted.


class Gain(NamedTuple):
    """In the share of requirements met, as the judge sees them, with a 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def interval(self) -> str:
        return f"95% interval {100 * self.low:+.1f} to {100 * self.high:+.1f}"


@dataclass(frozen=True)
class Audit:
    """`gain` is None if too few `pairs` were drawn."""

    prompts: int
    rewritten: int
    pairs: int
    gain: Gain | None

    @property
    def note(self) -> str:
        if not self.rewritten:
            return "No prompt was rewritten, so there is no gain to audit."
        if not self.pairs and self.rewritten > 10 * FEWEST:
            return "Its gain is unmeasured. 'genpilot evaluate --sample 500' measures it."
        if not self.gain:
            return (
                f"This run is too small for an audit: it drew {self.pairs} of the {FEWEST} pairs "
                "of images that one needs. 'genpilot evaluate' measures its gain."
            )
        return (
            f"Over {self.prompts:,} prompts, from {self.pairs:,} of the {self.rewritten:,} "
            "rewrites, drawn at random on seeds that decided nothing."
        )


def audit_of(database: Database, folder: Folder) -> Audit:
    ((prompts, rewritten, pairs, mean, error),) = database.sql(sql("audit")).fetchall()
    if pairs < FEWEST:
        return Audit(prompts, rewritten, pairs, None)
    margin, reliability = float(stdtrit(pairs - 1, 0.975)) * error, _reliability(folder)
    # A judge that errs sees only a part of a change, so the interval reaches further from zero.
    low, high = mean - margin, mean + margin
    low, high = max(-1, min(low, low / reliability)), min(1, max(high, high / reliability))
    gain = Gain(*(value * rewritten / prompts for value in (mean, low, high)))
    return Audit(prompts, rewritten, pairs, gain)


def _reliability(folder: Folder) -> float:
    """As far as a playbook has learned it."""
    if not ((playbook := read_playbook(folder, PLAYBOOK)) and playbook.questions):
        return 1
    total = sum(chapter.questions * chapter.reliability for chapter in playbook.kinds.values())
    return max(total / playbook.questions, 0.1)
