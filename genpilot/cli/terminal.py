"""Write to the terminal. Prompts and replies are shown as text, never as markup or escapes."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

if TYPE_CHECKING:
    from genpilot.analytics.forecast import LiveProgress

console = Console(highlight=False, soft_wrap=True)
errors = Console(highlight=False, soft_wrap=True, stderr=True)

LOG_SECONDS = 30
RESUMABLE = {"run", "rewrite", "evaluate", "nightly", "train"}


def plain(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)


def brief(text: str, length: int = 200) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 3]}..."


def stop(code: int, *_: object) -> NoReturn:
    """For a signal. Every write is atomic, and a vLLM server ends with us: so no waiting."""
    errors.show_cursor()
    advice = " Finished work is saved: run the same command to go on."
    os.write(2, f"\nStopped.{advice * bool(RESUMABLE.intersection(sys.argv[1:2]))}\n".encode())
    os._exit(code)


def exit_now(code: int) -> NoReturn:
    """A normal exit would wait for, or crash in, a model that is in mid-batch."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


@contextmanager
def progress_display() -> Iterator[Callable[["LiveProgress", int], None]]:
    """A live bar on a terminal, and elsewhere a line now and then."""
    columns = BarColumn(24), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    bar = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    task = bar.add_task("Reading the catalog", total=None)
    logged = -float("inf")

    def show(progress: "LiveProgress", total: int) -> None:
        nonlocal logged
        now = time.monotonic()
        line = f"{progress.finished:,}/{total:,} prompts, {progress.cost.images:,} images"
        if (left := progress.left) and left.hours:
            line += f", {left.figures['Time']} left"
            line += f", for {left.figures['Money']}" if left.money and left.pilot else ""
        elif not (progress.cost.images or progress.finished):
            line += " (loading the models, which a first run downloads, and reading prompts)"
        bar.update(task, description=line, total=total, completed=progress.finished)
        if bar.disable and now - logged >= LOG_SECONDS:
            logged = now
            errors.print(plain(line))

    with bar:
        yield show
