"""Find the prompt column, and turn loose values into Arrow columns without changing them."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from genpilot.ports import UsageError

PROMPT_COLUMNS = ("prompt", "text", "caption")
PLURALS = tuple(f"{name}s" for name in PROMPT_COLUMNS)
TITLE_ROWS = 20  # How far down the header may be.

log = logging.getLogger(__name__)


def matching(names: Iterable[object], wanted: str | None) -> list[str]:
    """The names that could be the prompt column. A name given exactly is the only one."""
    texts = [str(name) for name in names]
    if wanted in texts:
        return [wanted]
    tiers = [(wanted.strip().casefold(),)] if wanted else [PROMPT_COLUMNS, PLURALS]
    found = ([text for text in texts if text.strip().casefold() in tier] for tier in tiers)
    return next(filter(None, found), [])


def header_rows(top: Sequence[Sequence[Any]], wanted: str | None) -> Iterator[int]:
    """The rows that name the prompt column. A lone "Prompts" above "prompt" is a title."""
    words = [[str(cell).strip().casefold() for cell in cells if _holds(cell)] for cells in top]
    for index, cells in enumerate(top):
        lone = not wanted and len(words[index]) == 1 and words[index][0] in PLURALS
        above = any({"prompt", "prompts"}.intersection(row) for row in words[index + 1 :])
        if matching(cells, wanted) and not (lone and above):
            yield index


def prompt_column(names: Sequence[str], wanted: str | None) -> str:
    found = matching(names, wanted)
    if len(found) == 1:
        return found[0]
    problem = f"no column named {wanted or ' or '.join(PROMPT_COLUMNS)}"
    raise UsageError(
        f"it has {'several columns that could hold the prompts' if found else problem}. "
        f"Its columns are: {', '.join(names[:50])[:600]}. Name one with --prompt-column"
    )


def column(values: Sequence[Any], from_json: bool = False) -> pa.Array:
    """A plain Arrow type if one holds the values exactly; otherwise JSON, or for cells, text."""
    nested = from_json or any(isinstance(value, dict | list) for value in values)
    try:
        array = pa.array(values)
        if "struct<>" not in str(array.type) and array.to_pylist() == list(values):
            return array.cast(pa.string()) if array.type == pa.null() else array
    except (pa.ArrowException, OverflowError):
        pass
    texts = [
        None if value is None else json.dumps(value, ensure_ascii=False) if nested else str(value)
        for value in values
    ]
    return pa.array(texts, pa.json_() if nested else pa.string())


def from_grid(rows: Iterable[tuple[int, Sequence[Any]]], wanted: str | None) -> pa.Table:
    """A table from numbered rows of cells, less blank rows and any title above the header."""
    filled = (row for row in rows if any(map(_holds, row[1])) and not _is_fence(row[1]))
    top = list(islice(filled, TITLE_ROWS))
    if not top:
        raise UsageError("it is empty")
    start = _header_row([cells for _, cells in top], wanted)
    if start:
        log.warning("The header is on line %d. The lines above it are skipped.", top[start][0])
    header, body = list(top[start][1]), []
    for line, cells in chain(top[start + 1 :], filled):
        if any(map(_holds, cells[len(header) :])):
            raise UsageError(
                f"line {line} has {len(cells)} fields, and the header has {len(header)}. "
                "A prompt that holds the delimiter must be in quotes"
            )
        body.append(cells)
    columns: dict[str, pa.Array] = {}
    for index, title in enumerate(header):
        values = [cells[index] if index < len(cells) else None for cells in body]
        if not (_holds(title) or any(map(_holds, values))):
            continue
        name = str(title) if _holds(title) else f"column_{index + 1}"
        if name in columns and matching([name], wanted):
            raise UsageError(f"it has two columns named {name}. Rename one")
        while name in columns:
            name += f"_{index + 1}"
        columns[name] = column(values)
    return pa.table(columns)


def _header_row(top: Sequence[Sequence[Any]], wanted: str | None) -> int:
    """The first row that names the prompt column, unless a row above it is just as full."""
    widths = [sum(map(_holds, cells)) for cells in top]
    for index in header_rows(top, wanted):
        if not 1 < max(widths[:index], default=0) >= widths[index]:
            return index
    return widths.index(max(widths))


def _is_fence(cells: Sequence[Any]) -> bool:
    """What a table that is pasted from a chat has around it."""
    return len(cells) == 1 and bool(re.fullmatch(r"```\w*", str(cells[0])))


def _holds(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())
