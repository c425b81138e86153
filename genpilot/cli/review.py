"""`genpilot review`."""

import signal
from collections import Counter
from contextlib import suppress
from typing import Annotated

import typer

from genpilot.cli.arguments import Encoding, RunFolder
from genpilot.cli.terminal import console, plain
from genpilot.ports import UsageError


def review(
    folder: RunFolder,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes a free one.")] = 0,
    sheet: Annotated[
        str | None,
        typer.Option("--import", metavar="FILE", help="Only take an exported sheet's decisions."),
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Accept, decline or edit each rewrite, on a page that only you can open."""
    from genpilot.io.storage import Folder

    if sheet:
        if port:
            raise UsageError("--import serves no page, so it takes no --port.")
        from genpilot.analytics.reviewed import WORDS
        from genpilot.review.sheet import import_sheet

        decisions, skipped = import_sheet(Folder(folder), sheet, encoding)
        changes = Counter(WORDS[str(decision.decision)] for decision in decisions)
        counts = ", ".join(f"{count:,} {word}" for word, count in changes.items())
        console.print(plain(f"Imported from {sheet}: {counts or 'nothing new'}"))
        if skipped:
            console.print(f"Skipped {skipped:,} rows that are not in the catalog, or not searched.")
        return
    if encoding:
        raise UsageError("--encoding is only for --import.")
    from genpilot.review.server import serve

    def announce(url: str) -> None:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        print(url, flush=True)
        console.print("Each decision is saved as you make it. Ctrl-C ends the review.")

    with suppress(KeyboardInterrupt):
        serve(Folder(folder), port, announce)
