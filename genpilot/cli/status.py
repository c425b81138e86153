"""`genpilot status` and `genpilot report`, and the summary that they share with `run`."""

from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from genpilot.cli.arguments import RunFolder
from genpilot.cli.terminal import brief, console, plain
from genpilot.records import Usage

if TYPE_CHECKING:
    from genpilot.analytics.audit import Audit
    from genpilot.analytics.forecast import Forecast
    from genpilot.analytics.summary import Summary

FILES = {
    "report.html": "open this first",
    "catalog.parquet": "your catalog, with the optimized prompts",
    "stats/": "error patterns, what the pilot measured, and other statistics",
    "images/": "before and after, beside the other tables",
}


def status(folder: RunFolder) -> None:
    """Show a run's progress, failures and cost, also while it runs elsewhere."""
    from genpilot.analytics.summary import summarize
    from genpilot.io.storage import Folder

    summary = summarize(Folder(folder))
    show_summary(summary, files=False)
    raise typer.Exit(1 if summary.remaining else 0)


def report(
    folder: RunFolder,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also write the statistics by this catalog column."),
    ] = None,
) -> None:
    """Write catalog.parquet, the statistics and report.html from a run's tables."""
    from genpilot.io.storage import Folder
    from genpilot.pipeline.conclude import conclude

    summary = conclude(Folder(folder), by or ())
    show_summary(summary, files=True)
    raise typer.Exit(1 if summary.remaining else 0)


def show_summary(summary: "Summary", files: bool) -> None:
    _show_verdict(summary.audit)
    counts = ", ".join(f"{count:,} {status}" for status, count in summary.rows.items())
    console.print(
        plain(f"{sum(summary.rows.values()):,} rows: {counts or 'nothing to do'}", "bold")
    )
    if summary.audit.prompts and not summary.audit.verdict:
        console.print(plain(summary.audit.note, "dim"))
    if summary.reviewed.decisions:
        console.print(f"Reviewed: {summary.reviewed.counts}. {summary.reviewed.agreement}")
    if idle := summary.reviewed.idle:
        console.print(
            f"{idle:,} decisions are idle: their rows have gone, or changed text or settings."
        )
    if (busy := summary.under_way).started or busy.finished:
        console.print(
            f"In unfinished shards: {busy.finished:,} prompts done and {busy.started:,} begun, "
            f"for {busy.cost.images:,} images and {busy.cost.tokens:,} tokens"
        )
    for rewrite in summary.examples:
        note = "" if rewrite.confirmed or rewrite.p_better else "  (not tested on new seeds)"
        old, new = (
            "" if s is None else f"{s:.2f}  " for s in (rewrite.score_before, rewrite.score_after)
        )
        console.print(plain(f"\n  {old}{brief(rewrite.prompt)}", "dim"))
        console.print(plain(f"  {new}{brief(rewrite.optimized_prompt)}{note * bool(new)}"))
    for failures in summary.failures:
        example = f'such as "{brief(failures.prompt, 60)}": {brief(failures.message)}'
        console.print(plain(f"\n{failures.prompts:,} failed ({failures.kind}), {example}", "red"))
    if summary.usage:
        console.print()
        console.print(usage_table(summary.usage))
        console.print(plain(f"Spent: {summary.spent.line}"))
    if summary.ahead:
        console.print(plain(f"\nPrompts left: {summary.ahead.prompts:,}", "bold"))
        show_forecast(summary.ahead)
    if files:
        console.print()
        width = len(summary.output) + max(map(len, FILES)) + 3
        for name, purpose in list(FILES.items())[: None if summary.spent.cost.images else 2]:
            console.print(plain(f"{summary.output}/{name}".ljust(width) + purpose))
        console.print(
            plain(f"\nTo accept, decline or edit rewrites: genpilot review {summary.output}")
        )


def _show_verdict(audit: "Audit") -> None:
    if not audit.verdict:
        return
    console.print(plain(audit.verdict, "bold"))
    for name, figure in (audit.scores | audit.changes | {"GenPilot took": audit.cost}).items():
        console.print(plain(f"  {name:25}{figure}"))
    console.print(plain(f"{audit.note}\n", "dim"))


def show_forecast(forecast: "Forecast") -> None:
    for name, figure in forecast.figures.items():
        console.print(plain(f"{name}: {figure}"))
    console.print(plain(forecast.basis, "dim"))


def usage_table(usage: dict[str, Usage]) -> Table:
    """`waiting` is the share of the prompts' time that went on a role: the bottleneck leads."""
    total = sum(usage.values(), Usage())
    table = Table("role", box=None, pad_edge=False)
    for heading in ("waiting", "images", "requests", "tokens in", "cached", "tokens out"):
        table.add_column(heading, justify="right")
    for role, cost in [*usage.items(), ("total", total)]:
        counts = (
            cost.images,
            cost.requests,
            cost.input_tokens,
            cost.cached_tokens,
            cost.output_tokens,
        )
        share = f"{cost.seconds / (total.seconds or 1):.0%}"
        table.add_row(plain(role), share, *(f"{count:,}" if count else "" for count in counts))
    return table
