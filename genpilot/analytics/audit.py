"""The run's gain, from the pairs of images that its audit drew."""

from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtrit

from genpilot.analytics.queries import sql
from genpilot.io.database import Database
from genpilot.io.manifest import read_manifest
from genpilot.io.playbooks import PLAYBOOK, read_playbook
from genpilot.io.storage import Folder

FEWEST = 20  # Pairs, for an interval that can be trusted.
WELL_KNOWN = 1_000  # Questions, from which the playbook has learned the judge's errors.


class Gain(NamedTuple):
    """In the share of requirements met, with a 95% interval."""

    mean: float
    low: float
    high: float

    def over(self, divisor: float) -> "Gain":
        return Gain(*(max(-1, min(1, value / divisor)) for value in self))

    @property
    def interval(self) -> str:
        return f"95% interval {100 * self.low:+.1f} to {100 * self.high:+.1f}"


@dataclass(frozen=True)
class Audit:
    """`gain` is as the judge sees it, and None if too few `pairs` were drawn.

    A judge that errs sees only a part of a gain. `corrected` allows for that by the playbook.
    """

    prompts: int
    rewritten: int
    pairs: int
    gain: Gain | None
    corrected: Gain | None

    @property
    def note(self) -> str:
        if not self.rewritten:
            return "No prompt was rewritten, so there is no gain to audit."
        if not self.gain:
            return (
                f"This run is too small for an audit: it drew {self.pairs} of the {FEWEST} pairs "
                "of images that one needs. 'genpilot evaluate' measures its gain."
            )
        note = (
            f"Over {self.prompts:,} prompts, from {self.pairs:,} of the {self.rewritten:,} "
            "rewrites, drawn at random on seeds that decided nothing."
        )
        if not (more := self.corrected):
            return note
        return (
            f"{note} With the judge's errors allowed for, as far as the playbook can tell them, "
            f"it is {100 * more.mean:+.1f} ({more.interval})."
        )


def audit_of(database: Database, folder: Folder) -> Audit:
    ((prompts, rewritten, pairs, mean, error),) = database.sql(sql("audit")).fetchall()
    if pairs < FEWEST:
        return Audit(prompts, rewritten, pairs, None, None)
    margin = float(stdtrit(pairs - 1, 0.975)) * error
    gain = Gain(mean, mean - margin, mean + margin).over(1).over(prompts / rewritten)
    reliability = _reliability(folder)
    return Audit(prompts, rewritten, pairs, gain, gain.over(reliability) if reliability else None)


def _reliability(folder: Folder) -> float | None:
    """Of the audit's judge, if that is the one that the playbook knows."""
    manifest, playbook = read_manifest(folder), read_playbook(folder, PLAYBOOK)
    if not (manifest and playbook) or manifest.settings.get("auditor"):
        return None
    total = sum(chapter.questions * chapter.reliability for chapter in playbook.kinds.values())
    return total / playbook.questions if playbook.questions >= WELL_KNOWN else None
