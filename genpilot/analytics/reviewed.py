"""How far a review has come, and how often the reviewer agrees with the judge."""

from typing import NamedTuple

from genpilot.analytics.queries import sql
from genpilot.io.database import Database

WORDS = {
    "accepted": "accepted",
    "original": "original kept",
    "runner_up": "runner-up chosen",
    "edited": "edited",
}


class Reviewed(NamedTuple):
    """Prompts by decision. Of the `judged` ones, the reviewer `agreed` on the search's text."""

    decisions: dict[str, int]
    judged: int
    agreed: int
    idle: int  # Decisions on prompts that the catalog no longer has.

    @property
    def counts(self) -> str:
        return ", ".join(f"{count:,} {WORDS[name]}" for name, count in self.decisions.items())

    @property
    def agreement(self) -> str:
        if not self.judged:
            return ""
        share = f"{self.agreed:,} of {self.judged:,} ({self.agreed / self.judged:.0%})"
        return f"The reviewer agrees with the judge on {share}."


def reviewed(database: Database) -> Reviewed:
    rows = database.sql(sql("reviewed")).fetchall()
    decisions = {decision: prompts for decision, prompts, *_ in rows}
    ((stored,),) = database.sql("SELECT count(*) FROM decisions").fetchall()
    judged, agreed = (sum(row[place] for row in rows) for place in (2, 3))
    return Reviewed(decisions, judged, agreed, stored - sum(decisions.values()))
