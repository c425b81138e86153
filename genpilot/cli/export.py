"""`genpilot export`."""

from typing import Annotated, Literal

import typer

from genpilot.cli.arguments import (
    SETS,
    Evaluation,
    Exclude,
    Generator,
    RunFolders,
    Sure,
    given_options,
)
from genpilot.cli.terminal import console, plain
from genpilot.ports import UsageError

Format = Literal["csv", "jsonl", "xlsx", "sft", "dpo", "prompts", "geneval", "dpg"]
SHEETS, BENCHMARK = "For csv, jsonl and xlsx", "For geneval and dpg"
ADDITIONS = "reason, faults, evidence, decision, evaluation"
TAKES = {
    **dict.fromkeys(("csv", "jsonl", "xlsx"), ("extras", "evaluation")),
    "sft": ("keep_share", "sure", "validation", "exclude", "generator"),
    "dpo": ("margin", "sure", "validation", "exclude", "generator"),
    "prompts": ("validation", "exclude", "generator"),
    **dict.fromkeys(("geneval", "dpg"), ("evaluation", "original", "allow_incomplete")),
}


def _share(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(min=0, max=0.99, help=text, rich_help_panel=SETS)
    return option


def export(
    context: typer.Context,
    folders: RunFolders,
    kind: Annotated[Format, typer.Option("--format")],
    to: Annotated[
        str, typer.Option(help="A file for csv, jsonl and xlsx; otherwise a new folder.")
    ],
    extras: Annotated[
        list[str] | None,
        typer.Option("--with", help=f"Add any of: {ADDITIONS}.", rich_help_panel=SHEETS),
    ] = None,
    keep_share: Annotated[float, _share("sft: the share of 'leave it alone' examples.")] = 0.2,
    margin: Annotated[float, _share("dpo: the least gap, in requirements.")] = 0.1,
    validation: Annotated[float, _share("The share of prompts to hold out.")] = 0.05,
    sure: Sure = 0.8,
    generator: Generator = None,
    exclude: Exclude = None,
    evaluation: Evaluation = None,
    original: Annotated[
        bool,
        typer.Option("--original", help="The original prompts' images.", rich_help_panel=BENCHMARK),
    ] = False,
    allow_incomplete: Annotated[
        bool,
        typer.Option(
            "--allow-incomplete", help="Even if some lack images.", rich_help_panel=BENCHMARK
        ),
    ] = False,
) -> None:
    """Write the rewritten catalog, a training set, or a benchmark's images."""
    from genpilot.io.storage import Folder

    _check_options(context, kind)
    run, *others = map(Folder, folders)
    if kind == "sft" or kind == "dpo" or kind == "prompts":
        from genpilot.export.training import Recipe, export_training_set

        recipe = Recipe(keep_share, margin, validation, exclude or (), sure, generator)
        sizes = export_training_set([run, *others], kind, to, recipe)
        written = " and ".join(f"{size:,} {split}" for split, size in sizes.items()) + " examples"
    elif others:
        raise UsageError(f"Only a training set joins several runs, and {kind} takes one.")
    elif kind == "geneval" or kind == "dpg":
        from genpilot.export.images import export_images

        done, missing = export_images(run, evaluation, kind, to, original, allow_incomplete)
        written = f"the images of {done:,} prompts" + f" ({missing:,} are missing)" * bool(missing)
    else:
        from genpilot.export.catalog import export_catalog

        names = [name.strip() for given in extras or () for name in given.split(",")]
        names += ["evaluation"] * bool(evaluation)
        written = f"{export_catalog(run, kind, to, names, evaluation):,} rows"
    console.print(plain(f"Wrote {written} to {to}"))


def _check_options(context: typer.Context, kind: Format) -> None:
    for option, flag in given_options(context).items():
        formats = [name for name, takes in TAKES.items() if option in takes]
        if formats and kind not in formats:
            raise UsageError(f"{flag} does not apply to {kind}. It is for: {', '.join(formats)}.")
