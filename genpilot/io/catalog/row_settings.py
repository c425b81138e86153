"""The columns that give each row settings of its own."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa

from genpilot.configs.load import suggest
from genpilot.configs.settings import Columns
from genpilot.ports import UsageError
from genpilot.records import RowSettings

SIDES = range(16, 8_193)
WIDEST = 8  # The greatest ratio of two sides.
TICKS = {"yes", "no", "true", "false", "y", "n", "x", "0", "1"}  # These say to keep the row.
NUMBER = r"(\d+(?:[.,]\d+)?)"


def setting_columns(schema: pa.Schema, wanted: Columns, prompt_column: str) -> dict[str, str]:
    """Each setting's column. Only one that the user named has to be there."""
    found = {}
    for setting, name in wanted:
        if name is None:
            continue
        named = name != Columns.model_fields[setting].default
        alike = [c for c in schema.names if _plain(c) == _plain(name) and c != prompt_column]
        if alike:
            found[setting] = name if name in alike else alike[0]
        elif named:
            raise UsageError(
                f"it has no column {name}, which columns.{setting} names."
                f"{suggest(name, schema.names)} Its columns are: {', '.join(schema.names[:50])}"
            )
    return found


def idle_settings(schema: pa.Schema, used: Mapping[str, str]) -> dict[str, str]:
    """The columns that are named like a setting that is used only when it is mapped."""
    idle = {name for name, field in Columns.model_fields.items() if not field.default} - set(used)
    return {_plain(c): c for c in schema.names if _plain(c) in idle and c not in used.values()}


def settings_in(
    batch: pa.RecordBatch, columns: Mapping[str, str], start: int
) -> Sequence[RowSettings | None]:
    """None for a row whose cells are all blank. `start` rows came before the batch."""
    if not columns:
        return [None] * len(batch)
    cells = [map(_text, batch[name].to_pylist()) for name in columns.values()]
    pairs, found = tuple(columns.items()), []
    for row, values in enumerate(zip(*cells, strict=True), start + 1):
        try:
            found.append(_read(pairs, values))
        except ValueError as error:
            raise UsageError(f"in row {row}, {error}") from None
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(value, default=str)
    return "" if value is None or value != value else str(value).strip()


@lru_cache(4_096)
def _read(columns: tuple[tuple[str, str], ...], cells: tuple[str, ...]) -> RowSettings | None:
    values: dict[str, Any] = {}
    for (setting, name), cell in zip(columns, cells, strict=True):
        try:
            values |= READERS[setting](cell) if cell else {}
        except ValueError as error:
            raise ValueError(
                f"the column {name} holds {cell[:60]!r}, which is not {error}. Mend it, or leave "
                f"the column out with --set columns.{setting}=null"
            ) from None
    if ("width" in values) != ("height" in values):
        raise ValueError("a size needs both a width and a height")
    return RowSettings(**values) if any(values.values()) else None


def _ratio(cell: str) -> dict[str, Any]:
    # A spreadsheet takes 16:9 for the time 16:09:00, and 32:9 for "1 day, 8:09:00".
    cell = re.sub(r"^1 day, (\d+)", lambda hours: str(24 + int(hours[1])), cell)
    if found := re.fullmatch(rf"{NUMBER}(?:\s*[:/xX×]\s*{NUMBER}(?::00)?)?", cell):
        wide, high = (float((part or "1").replace(",", ".")) for part in found.groups())
        if 0 < wide <= WIDEST * high <= WIDEST**2 * wide:
            return {"aspect_ratio": f"{wide:g}:{high:g}"}
    raise ValueError(f"a ratio such as 16:9, from 1:{WIDEST} to {WIDEST}:1")


def _pixels(cell: str) -> int:
    if re.fullmatch(r"\d+(\.0)?", cell) and (side := int(float(cell))) in SIDES:
        return side
    raise ValueError(f"a number of pixels from {SIDES[0]} to {SIDES[-1]}")


def _size(cell: str) -> dict[str, Any]:
    with suppress(ValueError):
        width, height = map(_pixels, re.split(r"\s*[xX×*,]\s*", cell.strip("[]()")))
        return {"width": width, "height": height}
    raise ValueError(f"a size such as 1024x768, with sides from {SIDES[0]} to {SIDES[-1]}")


def _items(cell: str, separator: str | None = None) -> tuple[str, ...]:
    """A list's items, or a text's parts."""
    parts = re.split(separator, cell) if separator else [cell]
    with suppress(ValueError):
        if isinstance(listed := json.loads(cell), list):
            parts = [str(item) for item in listed if item is not None]
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


READERS: dict[str, Callable[[str], dict[str, Any]]] = {
    "negative_prompt": lambda cell: {"negative_prompt": ", ".join(_items(cell)) or None},
    "aspect_ratio": _ratio,
    "size": _size,
    "width": lambda cell: {"width": _pixels(cell)},
    "height": lambda cell: {"height": _pixels(cell)},
    "keep": lambda cell: {"keep": () if cell.casefold() in TICKS else _items(cell, r"[,;|\n，、]")},
    "questions": lambda cell: {"questions": _items(cell, r"[|\n]|(?<=[?？])[\s;,]+(?=\w)")},
}
