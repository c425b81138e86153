"""Tables of figures, for `evaluate`, `compare` and `nightly`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.table import Table

from genpilot.cli.terminal import console, plain

if TYPE_CHECKING:
    from genpilot.evaluation.statistics import Figure


def show_figures(
    figures: Sequence["Figure"],
    sides: tuple[str | None, str],
    title: str = "",
    gain: str = "gain",
    interval: str = "95% interval",
) -> None:
    """Without a name for the first side, there is no gain to show."""
    if not figures:
        return
    if title:
        console.print(plain(title, "bold"))
    table = Table("", box=None, pad_edge=False)
    for heading in ("count", *((*sides, gain, interval) if sides[0] else sides[1:])):
        table.add_column(heading or "", justify="right")
    for figure in figures:
        cells = [f"{figure.after:.2f}"]
        if sides[0]:
            cells = [f"{figure.before:.2f}", *cells, f"{figure.gain:+.2f}", figure.interval]
        table.add_row(plain(figure.category), f"{figure.count:,}", *cells)
    console.print(table)


def show_lines(title: str, lines: Sequence[str], style: str = "") -> None:
    if lines and title:
        console.print(plain(f"\n{title}", "bold"))
    for line in lines:
        console.print(plain(f"  {line}" if title else line, style))
