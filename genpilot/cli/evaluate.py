"""`genpilot evaluate` and `genpilot compare`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from genpilot.cli.arguments import Configs, RunFolder, Values, first_positional
from genpilot.cli.terminal import brief, console, plain, progress_display
from genpilot.configs.load import parse_values
from genpilot.ports import UsageError

if TYPE_CHECKING:
    from genpilot.analytics.evaluation.figures import Figure

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SHOWN = 5


def _file(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=text)
    return option


def evaluate(
    context: typer.Context,
    folder: RunFolder,
    configs: Configs = None,
    values: Values = None,
    questions: Annotated[str | None, _file("DPG-Bench's or DSG's question file.")] = None,
    geneval_results: Annotated[
        str | None, _file("Only read the official evaluator's output for the rewrites.")
    ] = None,
    geneval_baseline: Annotated[str | None, _file("Its output for the originals.")] = None,
    hard_to: Annotated[str | None, _file("Write the hard prompts as a .jsonl catalog.")] = None,
    hard_under: Annotated[
        float, typer.Option(min=0, max=1, help="A hard prompt's original scores under this.")
    ] = 0.81,
    as_json: Json = False,
) -> None:
    """Score the originals and the rewrites on unseen seeds. Any other option goes to Beam."""
    from genpilot.analytics.evaluation.figures import write_hard_prompts
    from genpilot.io.evaluations import find_evaluation
    from genpilot.io.storage import Folder
    from genpilot.pipeline.evaluate import evaluate as run_evaluation

    folder, flags = first_positional([folder, *context.args])
    if geneval_results or geneval_baseline:
        if not geneval_results or flags or questions or hard_to:
            raise UsageError("--geneval-results goes only with --geneval-baseline and --json.")
        _show_official(folder, geneval_results, geneval_baseline, as_json)
        return
    if hard_to and not hard_to.endswith(".jsonl"):
        raise UsageError("--hard-to writes JSON Lines. Give it a name that ends in .jsonl.")
    with progress_display() as show:
        result = run_evaluation(
            folder,
            configs or (),
            parse_values(values or ()),
            questions=questions,
            beam_args=flags,
            on_progress=show,
        )
    notes = result.notes
    if hard_to:
        count = write_hard_prompts(find_evaluation(Folder(folder), result.id), hard_under, hard_to)
        notes.append(f"Wrote the {count:,} prompts that scored under {hard_under} to {hard_to}")
    if as_json:
        print(json.dumps(asdict(result) | {"notes": notes}))
    else:
        console.print(plain(f"Evaluation {result.id}", "bold"))
        _show(result.figures, ("original", "optimized"), notes)
    raise typer.Exit(1 if result.unscored or result.unoptimized else 0)


def _show_official(folder: str, optimized: str, original: str | None, as_json: bool) -> None:
    from genpilot.analytics.evaluation.official import official_figures
    from genpilot.io.storage import Folder

    result = official_figures(Folder(folder), optimized, original)
    notes = ["From GenEval's official evaluator."]
    if result.missing:
        notes.append(f"{result.missing:,} images have no verdict, and count as wrong.")
    if as_json:
        kept = ("category", "count", "after", *(("before", "low", "high") if original else ()))
        figures = [{name: getattr(figure, name) for name in kept} for figure in result.figures]
        print(json.dumps({"figures": figures, "missing": result.missing}))
    else:
        _show(result.figures, ("original" if original else None, "optimized"), notes)
    raise typer.Exit(1 if result.missing else 0)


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
    """Compare run B's rewrites with run A's. Exits 1 if B is worse beyond the noise."""
    from genpilot.analytics.evaluation.compare import compare as compare_runs
    from genpilot.io.storage import Folder

    named: Sequence[str | None] = evaluation or [None]
    result = compare_runs(Folder(a), Folder(b), named[0], named[-1])
    if as_json:
        print(json.dumps(asdict(result)))
        raise typer.Exit(1 if result.regressions else 0)
    notes = []
    if result.only_in_a or result.only_in_b:
        notes.append(
            f"Left out: {result.only_in_a:,} prompts only in A, {result.only_in_b:,} only in B."
        )
    _show(result.figures, ("A", "B"), notes, result.level)
    falls = [change for change in result.prompts if change.score_b < change.score_a][:SHOWN]
    rises = [change for change in result.prompts[::-1] if change.score_b > change.score_a][:SHOWN]
    for title, changes in (("Largest falls", falls), ("Largest rises", rises)):
        if changes:
            console.print(plain(f"\n{title}", "bold"))
        for change in changes:
            scores = f"{change.score_a:5.1f} -> {change.score_b:5.1f}"
            console.print(plain(f"  {scores}  {brief(change.prompt, 100)}"))
    console.print(plain("\nSettings that differ", "bold"))
    for line in result.differences or ["none"]:
        console.print(plain(f"  {line}"))
    if result.regressions:
        console.print(plain(f"\nRegression in: {', '.join(result.regressions)}", "red"))
        raise typer.Exit(1)
    console.print("\nNo regression beyond the noise.")


def _show(
    figures: Sequence["Figure"],
    sides: tuple[str | None, str],
    notes: Sequence[str],
    level: float = 0.95,
) -> None:
    """Without a name for the first side, there is no gain to show."""
    table = Table("", box=None, pad_edge=False)
    headings = (
        (sides[0], sides[1], "gain", f"{100 * level:.3g}% interval") if sides[0] else sides[1:]
    )
    for heading in ("count", *headings):
        table.add_column(heading or "", justify="right")
    for figure in figures:
        cells = [f"{figure.after:.2f}"]
        if sides[0]:
            cells = [f"{figure.before:.2f}", *cells, f"{figure.gain:+.2f}", figure.interval]
        table.add_row(plain(figure.category), f"{figure.count:,}", *cells)
    console.print(table)
    for note in notes:
        console.print(plain(note, "dim"))
