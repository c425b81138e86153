"""The run's verdict, from what its audit drew: the originals, one free rewrite, and ours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from genpilot.analytics.queries import records, sql
from genpilot.evidence.intervals import catalog_mean
from genpilot.io.database import Database
from genpilot.records import AuditScores

NEGLIGIBLE = 0.02  # Of the requirements.


class Figure(NamedTuple):
    """A share of the requirements, or a difference of two, with its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def share(self) -> str:
        return f"{self.mean:.0%} ({100 * self.low:.0f} to {100 * self.high:.0f})"

    @property
    def change(self) -> str:
        return f"{100 * self.mean:+.1f} points ({100 * self.low:+.1f} to {100 * self.high:+.1f})"


@dataclass(frozen=True)
class Audit:
    """Of a catalog's finished `prompts`, `pairs` were drawn again, and the figures come from those.

    `gain` is ours over the `originals`, and `lead` is ours over the `free` rewrite. `images` and
    `output_tokens` are all that the prompts cost. What was not measured is None.
    """

    prompts: int
    rewritten: int
    images: int
    output_tokens: int
    pairs: int = 0
    originals: Figure | None = None
    free: Figure | None = None
    ours: Figure | None = None
    gain: Figure | None = None
    lead: Figure | None = None

    @property
    def verdict(self) -> str | None:
        if not (gain := self.gain):
            return None
        if not self.rewritten:
            found = "No prompt was rewritten."
        elif gain.low > 0:
            found = "GenPilot's prompts beat your originals."
        elif gain.high < 0:
            found = "GenPilot's prompts did worse than your originals."
        else:
            found = "The audit cannot tell GenPilot's prompts from your originals."
        if not self.lead:
            return found
        if self.lead.low > 0:
            return f"{found} One free rewrite would have done worse."
        if self.lead.high < 0:
            return f"{found} One free rewrite would have done better, for no images."
        if self.lead.mean < -NEGLIGIBLE:
            return (
                f"{found} One free rewrite scored higher, though the audit is too small to be sure."
            )
        if self.lead.mean <= NEGLIGIBLE:
            return f"{found} One free rewrite is as good, as far as the audit can tell."
        return f"{found} The audit is too small to tell whether they beat one free rewrite."

    @property
    def scores(self) -> dict[str, str]:
        """The share of the requirements that each arm's images met."""
        arms = {
            "Your originals": self.originals,
            "One free rewrite": self.free,
            "GenPilot": self.ours,
        }
        return {name: figure.share for name, figure in arms.items() if figure}

    @property
    def changes(self) -> dict[str, str]:
        changes = {"Gain over the originals": self.gain, "Over the free rewrite": self.lead}
        return {name: figure.change for name, figure in changes.items() if figure}

    @property
    def cost(self) -> str:
        images, tokens = self.images / self.prompts, self.output_tokens / self.prompts
        return f"{images:.1f} images and {tokens:,.0f} output tokens a prompt"

    @property
    def note(self) -> str:
        if self.gain:
            return (
                "Shares of the requirements met, as the judge sees them, with 95% intervals. "
                f"{self.pairs:,} of the {self.prompts:,} prompts were drawn again on new seeds."
            )
        if not self.rewritten:
            return "No prompt was rewritten, so there is no gain to audit."
        return "Its gain is unmeasured. 'genpilot evaluate --sample 500' measures it."


def audit_of(database: Database) -> Audit:
    """The database must have the column `usage`."""
    ((prompts, rewritten, images, tokens),) = database.sql(sql("audited")).fetchall()
    found = Audit(prompts, rewritten, images, tokens)
    if not (rows := records(database, sql("audit"))):
        return found
    if rows[0]["by_seed"] is None:
        return _of_format_2(found, rows)

    sample = [AuditScores(weight=row["weight"], **row["by_seed"]) for row in rows]
    rivalled = [own for own in sample if own.free]
    gain = _figure(sample, lambda own: np.subtract(own.after, own.before).tolist(), -1)
    return replace(
        found,
        pairs=len(sample),
        originals=_figure(sample, lambda own: own.before, 0),
        free=_figure(rivalled, lambda own: own.free or (), 0),
        ours=_figure(sample, lambda own: own.after, 0),
        gain=gain if rewritten else Figure(0, 0, 0),
        lead=_figure(rivalled, lambda own: np.subtract(own.after, own.free or ()).tolist(), -1),
    )


def _figure(
    sample: Sequence[AuditScores], values: Callable[[AuditScores], Sequence[float]], least: float
) -> Figure | None:
    if not sample:
        return None
    mean = catalog_mean(list(map(values, sample)), [own.weight for own in sample])
    low, high = mean.interval()
    return Figure(mean.value, max(low, least), min(high, 1))


def _of_format_2(found: Audit, rows: Sequence[dict[str, float]]) -> Audit:
    """Its audit drew only rewritten prompts, one pair each, and no free rewrite."""
    mean = catalog_mean([[r["after"] - r["before"]] for r in rows], [r["weight"] for r in rows])
    gain = np.clip([mean.value, *mean.interval()], -1, 1) * found.rewritten / found.prompts
    return replace(found, pairs=len(rows), gain=Figure(*gain.tolist()))
