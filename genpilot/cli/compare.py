"""`genpilot compare`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from genpilot.cli.arguments import Json, RunFolder
from genpilot.cli.figures import show_figures, show_lines
from genpilot.cli.terminal import brief, console, plain

if TYPE_CHECKING:
    from genpilot.evaluation.compare import Change, Comparison

SHOWN = 5


def compare(
    a: RunFolder,
    b: RunFolder,
    evaluation: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="Which evaluation, if there are several. Twice if they differ."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare run B with A. Exits 1 if B is worse beyond the noise, 3 if too little was scored."""
    from genpilot.evaluation.compare import compare as compare_runs
    from genpilot.io.storage import Folder

    named: Sequence[str | None] = evaluation or [None]
    result = compare_runs(Folder(a), Folder(b), named[0], named[-1])
    print(json.dumps(asdict(result))) if as_json else _show(result)
    raise typer.Exit(1 if result.regressions else 3 if result.gaps else 0)


def _show(result: "Comparison") -> None:
    from genpilot.evaluation.official import NAMES

    show_lines(
        "", [f"{n} is drawn by {own}" for n, own in zip("AB", result.generators, strict=True)]
    )
    official = {f", by {NAMES[name]}": own for name, own in result.official.items()}
    for judge, own in {"": result, **official}.items():
        for side, figures in (("originals", own.originals), ("rewrites", own.figures)):
            show_figures(figures, ("A", "B"), f"\nThe {side}{judge}", "change", "interval")
    if result.only_in_a or result.only_in_b:
        console.print(
            f"Left out: {result.only_in_a:,} prompts only in A, {result.only_in_b:,} only in B."
        )
    show_lines("Largest falls", [_line(c) for c in result.prompts[:SHOWN] if c.net < 0])
    show_lines("Largest rises", [_line(c) for c in result.prompts[::-1][:SHOWN] if c.net > 0])
    show_lines("Settings that differ", result.differences or ["none"])
    show_lines("Too incomplete to stand for its run", result.gaps, "red")
    if result.regressions:
        console.print(plain(f"\nRegression in: {', '.join(result.regressions)}", "red"))
    elif not result.gaps:
        console.print("\nNo regression beyond the noise.")


def _line(change: "Change") -> str:
    original = f"original {change.original_a:3.0f} -> {change.original_b:3.0f}"
    rewrite = f"rewrite {change.score_a:3.0f} -> {change.score_b:3.0f}"
    return f"{original}, {rewrite}  {brief(change.prompt, 80)}"
