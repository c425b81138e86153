"""The command line: arguments in, calls out. Commands import what they need when they run."""

import logging
import os
import signal
import sys
import warnings
from functools import partial
from importlib.metadata import version
from typing import Annotated

import typer

from genpilot.cli import (
    analyze,
    check,
    compare,
    evaluate,
    export,
    nightly,
    preview,
    review,
    run,
    status,
    train,
    trial,
)
from genpilot.cli.terminal import errors, exit_now, plain, stop
from genpilot.ports import GenPilotError, UsageError
from genpilot.redaction import without_credentials

app = typer.Typer(
    help="Rewrite image prompts so that the image model gets them right.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# What these commands do not know goes to Beam, which checks it.
BEAM_FLAGS = {"allow_extra_args": True, "ignore_unknown_options": True}
JOBS = {
    "run": "Optimize a catalog of prompts.",
    "rewrite": "Rewrite a catalog with a trained model or the agent, and draw no image.",
}
for name, purpose in JOBS.items():
    described = f"{purpose} Any other option goes to Beam."
    app.command(name, context_settings=BEAM_FLAGS, help=described)(run.run)
app.command("check")(check.check)
app.command("try")(trial.try_)
app.command("preview")(preview.preview)
app.command("status")(status.status)
app.command("report")(status.report)
app.command("review")(review.review)
app.command("export")(export.export)
app.command("train")(train.train)
app.command("evaluate", context_settings=BEAM_FLAGS)(evaluate.evaluate)
app.command("compare")(compare.compare)
app.command("nightly", context_settings=BEAM_FLAGS)(nightly.nightly)
app.command("analyze")(analyze.analyze)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"genpilot {version('genpilot')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    _quieten()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, partial(stop, 1))
    try:
        app()
    except (GenPilotError, OSError) as error:
        errors.print(plain(without_credentials(f"Error: {error}"), "red"))
        exit_now(2 if isinstance(error, UsageError) else 1)


def _quieten() -> None:
    """The libraries' notes would bury ours. Their own environment variables bring them back."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("DIFFUSERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TQDM_DISABLE", "1")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("genpilot"))
    logging.basicConfig(format="%(message)s", handlers=[handler])
    logging.getLogger("genpilot").setLevel(logging.INFO)
