"""Where a run stands: what `genpilot status` and the end of `genpilot run` show."""

from dataclasses import dataclass
from typing import NamedTuple

from genpilot.analytics.audit import Audit, audit_of
from genpilot.analytics.forecast import Forecast, Spent, forecast, spent
from genpilot.analytics.queries import open_run, records, sql
from genpilot.analytics.reviewed import Reviewed, reviewed
from genpilot.io.database import Database
from genpilot.io.launches import stored_terms
from genpilot.io.plan import random_samples
from genpilot.io.progress import Progress, in_journal
from genpilot.io.shards import committed
from genpilot.io.storage import Folder
from genpilot.records import Usage

STATUSES = ("improved", "rewritten", "already_good", "no_gain", "failed", "empty", "pending")


class Rewrite(NamedTuple):
    prompt: str
    optimized_prompt: str
    score_before: float | None
    score_after: float | None
    confirmed: bool
    p_better: float | None


class Failures(NamedTuple):
    kind: str
    prompts: int
    prompt: str
    message: str


@dataclass(frozen=True)
class Summary:
    """`rows` counts catalog rows by status. `remaining` were asked for, and are not done.

    `ahead` is the forecast for all that is unfinished, whether asked for or not.
    """

    output: str
    rows: dict[str, int]
    remaining: int
    audit: Audit
    examples: list[Rewrite]
    failures: list[Failures]
    usage: dict[str, Usage]
    under_way: Progress
    reviewed: Reviewed
    spent: Spent
    ahead: Forecast | None


def summarize(folder: Folder) -> Summary:
    with open_run(folder, "usage") as database:
        return summary_of(database, folder)


def summary_of(database: Database, folder: Folder) -> Summary:
    statuses = database.sql(sql("statuses")).fetchall()
    counts = {status: rows for status, rows, _ in statuses}
    usage = {row.pop("role"): Usage(**row) for row in records(database, sql("usage"))}
    terms, under_way = stored_terms(folder), in_journal(folder, without=committed(folder))
    ((unfinished, length),) = database.sql(sql("unfinished")).fetchall()
    left = unfinished - under_way.finished
    ahead = None
    if terms and left > 0:
        ahead = forecast(folder, terms, left, length, random_samples(database, folder))
    return Summary(
        output=folder.url,
        rows={status: counts[status] for status in STATUSES if status in counts},
        remaining=sum(n for status, _, n in statuses if status in ("failed", "pending")),
        audit=audit_of(database),
        examples=[Rewrite(*row) for row in database.sql(sql("examples")).fetchall()],
        failures=[Failures(*row) for row in database.sql(sql("open_failures")).fetchall()],
        usage=usage,
        under_way=under_way,
        reviewed=reviewed(database),
        spent=spent(folder, usage, terms),
        ahead=ahead,
    )
