"""`genpilot evaluate`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from genpilot.cli.arguments import (
    Configs,
    Encoding,
    Evaluation,
    Json,
    PromptColumn,
    Questions,
    Values,
    first_positional,
    given_options,
)
from genpilot.cli.figures import show_figures, show_lines
from genpilot.cli.terminal import progress_display
from genpilot.configs.load import parse_values
from genpilot.ports import UsageError

if TYPE_CHECKING:
    from genpilot.evaluation.official import Evaluator

BARE, OFFICIAL = "For a catalog, with no search", "To store an official evaluator's results instead"


def _option(text: str, metavar: str, panel: str | None = None) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=text, rich_help_panel=panel
    )
    return option


def evaluate(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help="A run's folder, or with --output, a catalog.")],
    configs: Configs = None,
    values: Values = None,
    questions: Questions = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Only so many, at random.")] = None,
    hard_to: Annotated[str | None, _option("Write the hard prompts as a catalog.", "FILE")] = None,
    hard_under: Annotated[
        float, typer.Option(min=0, max=1, help="A hard prompt's original scores under this.")
    ] = 0.81,
    as_json: Json = False,
    output: Annotated[str | None, _option("The folder to score it in.", "DIR", BARE)] = None,
    rewrite_column: Annotated[str | None, _option("Its rewrites, if any.", "NAME", BARE)] = None,
    prompt_column: PromptColumn = None,
    encoding: Encoding = None,
    geneval_results: Annotated[str | None, _option("For the rewrites.", "FILE", OFFICIAL)] = None,
    geneval_baseline: Annotated[str | None, _option("For the originals.", "FILE", OFFICIAL)] = None,
    dpg_results: Annotated[str | None, _option("For the rewrites.", "FILE", OFFICIAL)] = None,
    dpg_baseline: Annotated[str | None, _option("For the originals.", "FILE", OFFICIAL)] = None,
    evaluation: Evaluation = None,
) -> None:
    """Score the originals and the rewrites on unseen seeds. Any other option goes to Beam."""
    source, flags = first_positional([source, *context.args])
    given = set(given_options(context).values())
    official: dict[Evaluator, tuple[str | None, str | None]] = {
        "geneval": (geneval_results, geneval_baseline),
        "dpg": (dpg_results, dpg_baseline),
    }
    for name, (optimized, original) in official.items():
        if optimized or original:
            allowed = {f"--{name}-results", f"--{name}-baseline", "--json", "--evaluation"}
            if not optimized or flags or given - allowed:
                raise UsageError(f"--{name}-results goes only with --{name}-baseline and --json.")
            return _store_official(source, name, optimized, original, evaluation, as_json)
    if not output and (idle := given & {"--rewrite-column", "--prompt-column", "--encoding"}):
        raise UsageError(f"{min(idle)} is for a catalog, which needs --output.")
    if evaluation:
        raise UsageError("--evaluation is only for --dpg-results.")
    if hard_to and not hard_to.endswith(".jsonl"):
        raise UsageError("--hard-to writes JSON Lines. Give it a name that ends in .jsonl.")
    from genpilot.pipeline.evaluate import evaluate as run_evaluation

    with progress_display() as show:
        result = run_evaluation(
            output or source,
            configs or (),
            parse_values(values or ()),
            questions=questions,
            catalog=source if output else None,
            prompt_column=prompt_column,
            rewrite_column=rewrite_column,
            encoding=encoding,
            sample=sample,
            hard_to=hard_to,
            hard_under=hard_under,
            beam_args=flags,
            on_progress=show,
        )
    notes = result.notes
    if hard_to:
        notes.append(
            f"Wrote the prompts that scored under {hard_under}, on other seeds, to {hard_to}"
        )
    if as_json:
        print(json.dumps(asdict(result) | {"notes": notes}))
    else:
        alone = output and not result.rewritten
        sides = (None, "original") if alone else ("original", "optimized")
        show_figures(result.figures, sides, f"Evaluation {result.id}")
        show_lines("", notes)
    raise typer.Exit(1 if result.unscored or result.unoptimized else 0)


def _store_official(
    folder: str,
    evaluator: "Evaluator",
    optimized: str,
    original: str | None,
    evaluation: str | None,
    as_json: bool,
) -> None:
    from genpilot.evaluation.official import NAMES, store_official
    from genpilot.io.storage import Folder

    result = store_official(Folder(folder), evaluator, optimized, original, evaluation)
    notes = [f"From {NAMES[evaluator]}. They are stored, for 'compare' and 'nightly'."]
    if result.missing:
        notes.append(f"{result.missing:,} images have no verdict, and count as wrong.")
    if as_json:
        kept = ("category", "count", "after", *(("before", "low", "high") if original else ()))
        figures = [{name: getattr(figure, name) for name in kept} for figure in result.figures]
        print(json.dumps({"figures": figures, "missing": result.missing}))
    else:
        show_figures(result.figures, ("original" if original else None, "optimized"))
        show_lines("", notes)
    raise typer.Exit(1 if result.missing else 0)
