"""`genpilot run` and `genpilot rewrite`, which take the same options."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from genpilot.cli.arguments import (
    Catalog,
    Configs,
    Encoding,
    PromptColumn,
    Values,
    first_positional,
)
from genpilot.cli.status import show_forecast, show_summary
from genpilot.cli.terminal import console, plain, progress_display
from genpilot.configs.load import load_settings, parse_values
from genpilot.ports import JobError

if TYPE_CHECKING:
    from genpilot.pipeline.launch import Estimate


def run(
    context: typer.Context,
    catalog: Catalog,
    output: Annotated[str, typer.Option(help="A folder or gs:// URL. Use it again to resume.")],
    configs: Configs = None,
    values: Values = None,
    limit: Annotated[int | None, typer.Option(min=0, help="Take only the first N rows.")] = None,
    sample: Annotated[
        int | None, typer.Option(min=0, help="Take only N prompts, at random.")
    ] = None,
    prompt_column: PromptColumn = None,
    encoding: Encoding = None,
    start_from: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="OLD", help="Start from this search's playbook and findings."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only forecast what it will cost.")
    ] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Leave a Dataflow job to run.")] = False,
) -> None:
    settings = load_settings(configs or (), parse_values(values or ()))
    from genpilot.pipeline import launch

    catalog, flags = first_positional([catalog, *context.args])
    job: dict[str, Any] = {
        "limit": limit,
        "sample": sample,
        "prompt_column": prompt_column,
        "encoding": encoding,
        "start_from": start_from,
        "beam_args": flags,
    }
    if context.info_name == "rewrite":
        from genpilot.pipeline.rewrite import advised
        from genpilot.rewriting.job import RewriteJob

        settings, job["kind"] = advised(settings, start_from), RewriteJob
    if dry_run:
        _show_estimate(launch.estimate(catalog, output, settings, **job))
        return
    try:
        with progress_display() as show:
            summary = launch.run(catalog, output, settings, **job, detach=detach, on_progress=show)
    except JobError as error:
        raise JobError(f"{error}\nFinished work is saved: run the same command to go on.") from None
    show_summary(summary, files=not detach)
    if detach and summary.remaining:
        console.print(plain(f"When the job has ended, run: genpilot report {output}"))
    elif summary.remaining:
        console.print("Run the same command to try the rest again.")
        raise typer.Exit(1)


def _show_estimate(estimate: "Estimate") -> None:
    console.print(f"Prompts to optimize: {estimate.prompts:,}")
    if estimate.prompts:
        show_forecast(estimate.forecast)
    if estimate.graph_bytes:
        console.print("No bucket was read. After a sample, 'genpilot status' has the forecast.")
        console.print(f"\nThe Dataflow graph takes {estimate.graph_bytes:,} bytes. Its options:")
        for name, value in sorted(estimate.beam_options.items()):
            for item in value if isinstance(value, list) else [value]:
                console.print(plain(f"  --{name}={item}"))
