"""`genpilot analyze`."""

from typing import Annotated

import typer
from rich.table import Table

from genpilot.cli.arguments import Configs, RunFolder, Values
from genpilot.cli.terminal import console, errors, plain
from genpilot.configs.load import parse_values


def analyze(
    folder: RunFolder,
    configs: Configs = None,
    values: Values = None,
    limit: Annotated[
        int, typer.Option(min=1, help="How many prompts with errors to sample.")
    ] = 200,
    embedding_model: Annotated[
        str, typer.Option(help="For similarity: a sentence-transformers model.")
    ] = "sentence-transformers/all-mpnet-base-v2",
) -> None:
    """Run the paper's analyses: parts of speech, similarity to a reference, branch ratings."""
    with errors.status("Analyzing"):
        from genpilot.pipeline.analyze import analyze as run_analyses

        tables = run_analyses(
            folder, configs or (), parse_values(values or ()), limit, embedding_model
        )
    for name, table in tables.items():
        shown = Table(*table.column_names, box=None, pad_edge=False)
        for row in table.to_pylist():
            shown.add_row(
                *(plain(f"{v:.3f}" if type(v) is float else str(v)) for v in row.values())
            )
        console.print(plain(f"\n{folder}/stats/{name}.parquet", "bold"))
        console.print(shown)
