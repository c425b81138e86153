"""`genpilot train`."""

from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from genpilot.cli.arguments import Exclude, Generator, RunFolders, Sure
from genpilot.cli.terminal import console, errors, plain
from genpilot.training.schedule import BASE, Schedule


def train(
    folders: RunFolders,
    to: Annotated[str, typer.Option(help="A new folder. Use it again to resume.")],
    base: Annotated[str, typer.Option("--base", "--model", help="The model to start from.")] = BASE,
    dpo: Annotated[bool, typer.Option("--dpo", help="Follow SFT with DPO.")] = False,
    epochs: Annotated[float, typer.Option(min=0.01)] = Schedule.epochs,
    learning_rate: Annotated[float, typer.Option(min=0)] = Schedule.learning_rate,
    batch_size: Annotated[int, typer.Option(min=1)] = Schedule.batch_size,
    rank: Annotated[int, typer.Option(min=1, help="Of the LoRA.")] = Schedule.rank,
    sure: Sure = 0.8,
    generator: Generator = None,
    exclude: Exclude = None,
) -> None:
    """Train a small model on what searches found, for 'genpilot rewrite'."""
    from genpilot.export.training import Recipe
    from genpilot.training.train import train as run_training

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=errors, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Loading", total=None)

        def show(stage: str, step: int, steps: int) -> None:
            bar.update(task, description=stage.upper(), completed=step, total=steps)
            if bar.disable and step % max(1, steps // 10) == 0:
                errors.print(f"{stage.upper()}: {step:,}/{steps:,} steps")

        figures = run_training(
            folders,
            to,
            base=base,
            dpo=dpo,
            recipe=Recipe(exclude=exclude or (), sure=sure, generator=generator),
            on_step=show,
            epochs=epochs,
            learning_rate=learning_rate,
            batch_size=batch_size,
            rank=rank,
        )
    for stage, own in figures.items():
        console.print(f"{stage.upper()}: {', '.join(f'{k} {v:,}' for k, v in own.items())}")
    console.print(plain(f"Next: genpilot rewrite CATALOG --output DIR --set refiner.model={to}"))
