"""`genpilot nightly`."""

import json
import signal
import traceback
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from genpilot.cli.arguments import (
    Catalog,
    Configs,
    Encoding,
    Json,
    PromptColumn,
    Questions,
    Values,
    first_positional,
)
from genpilot.cli.figures import show_figures, show_lines
from genpilot.cli.terminal import console, errors, exit_now, plain, progress_display, stop
from genpilot.configs.load import load_settings, parse_values
from genpilot.ports import GenPilotError, UsageError
from genpilot.redaction import without_credentials

if TYPE_CHECKING:
    from genpilot.nightly.root import Night

CODES = {"ok": 0, "regression": 1, "usage": 2, "unscored": 3, "fault": 4}


def nightly(
    context: typer.Context,
    catalog: Catalog,
    output: Annotated[str, typer.Option("--output", "--root", help="The folder of all nights.")],
    configs: Configs = None,
    values: Values = None,
    questions: Questions = None,
    date: Annotated[str | None, typer.Option(help="The night's name, if not today's date.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="DATE", help="Pin it from now on; 'latest' unpins.")
    ] = None,
    search_all: Annotated[
        bool, typer.Option("--search-all", help="Search every prompt again, before scoring.")
    ] = False,
    prompt_column: PromptColumn = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Score tonight's checkpoint against a baseline. Any other option goes to Beam.

    Exit codes: 0 fine, 1 a regression, 2 bad usage, 3 too many unscored, 4 the job stopped.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, partial(stop, CODES["fault"]))
    report: dict[str, Any]
    try:
        settings = load_settings(configs or (), parse_values(values or ()))
        from genpilot.nightly.night import run_night

        catalog, flags = first_positional([catalog, *context.args])
        with progress_display() as show:
            night = run_night(
                catalog,
                output,
                settings,
                questions=questions,
                date=date,
                baseline=baseline,
                search_all=search_all,
                prompt_column=prompt_column,
                encoding=encoding,
                beam_args=flags,
                on_progress=show,
            )
        report = night.model_dump(mode="json")
        report["status"] = "fault" if night.fault and night.status == "ok" else night.status
        if not as_json:
            _show(night, output)
    except Exception as error:  # Python's own exit code for any of them would mean a regression.
        known = isinstance(error, GenPilotError | OSError)
        said = without_credentials(str(error) if known else traceback.format_exc())
        report = {"status": "usage" if isinstance(error, UsageError) else "fault", "fault": said}
    if report["fault"]:
        errors.print(plain(f"Error: {report['fault']}", "red"))
    if as_json:
        print(json.dumps(report | {"exit_code": CODES[report["status"]]}))
    exit_now(CODES[report["status"]])


def _show(night: "Night", root: str) -> None:
    from genpilot.evaluation.official import NAMES

    titles: dict[Any, str] = {"judge": f"Night {night.date}", **NAMES}
    for evaluator, scores in night.scores.items():
        console.print(plain(titles[evaluator], "bold"))
        show_figures(scores.figures, ("original" if scores.paired else None, "optimized"))
        for side, figures in scores.changes.items():
            title = f"\nThe {'originals' if side == 'original' else 'rewrites'}"
            show_figures(figures, (night.baseline, night.date), title, "change", "interval")
    show_lines("", night.notes, "dim")
    show_lines("Differs from the baseline", night.differences)
    console.print(
        f"\nSearched {night.searched:,} prompts, and {night.searched_again:,} more whose rewrites "
        "had stopped helping."
    )
    console.print(plain(f"History: {root}/history.html"))
    if night.regressions:
        console.print(plain(f"Regression in: {', '.join(night.regressions)}", "red"))
    for gap in night.gaps:
        console.print(plain(f"This night makes no baseline: {gap}.", "red"))
    if night.status == "ok":
        console.print(
            "No regression beyond the noise." if night.baseline else "It is the baseline."
        )
