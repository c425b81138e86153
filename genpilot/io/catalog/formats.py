"""The formats that are read whole. A reader's `UsageError` goes on from "cannot be read:"."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from io import BytesIO, StringIO
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from genpilot.io.catalog.columns import (
    PROMPT_COLUMNS,
    TITLE_ROWS,
    column,
    from_grid,
    header_rows,
    matching,
)
from genpilot.ports import UsageError

MAX_BYTES = 128 * 2**20
TOO_LARGE = (
    f"it holds over {MAX_BYTES >> 20} MiB, the limit for formats that are read whole. "
    "Save it as Parquet, which has no limit"
)
DELIMITERS = ",;\t|"
QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+"(?![^\t\n])')


def read_csv(text: str, wanted: str | None) -> pa.Table:
    # Only the header can be trusted to show the delimiter: prompts are full of commas.
    lines = list(islice(filter(str.strip, StringIO(text)), TITLE_ROWS))
    places = header_rows([re.split(f'["{DELIMITERS}\n]', line) for line in lines], wanted)
    header = lines[next(places, 0)] if lines else ""
    fitting = "".join(d for d in DELIMITERS if matching(re.split(f'["{d}\n]', header), wanted))
    try:
        sniffed = csv.Sniffer().sniff(header, fitting or DELIMITERS)
        dialect = {"delimiter": sniffed.delimiter, "skipinitialspace": sniffed.skipinitialspace}
    except csv.Error:
        dialect = {"delimiter": "\x1f"}  # One column, so no character of a prompt parts it.
    return from_grid(_rows(text, **dialect), wanted)


def read_tsv(text: str, wanted: str | None) -> pa.Table:
    quoting = csv.QUOTE_MINIMAL if _is_quoted(text) else csv.QUOTE_NONE
    return from_grid(_rows(text, delimiter="\t", quoting=quoting), wanted)


def _is_quoted(tsv: str) -> bool:
    """A spreadsheet leaves no quote outside a quoted cell, and quotes a cell for a reason."""
    cells = QUOTED_CELL.findall(tsv)
    # A stray quote on each of two lines would pass for one cell, and swallow the rows between.
    swallows = any("\t" in cell and "\n" in cell for cell in cells)
    if swallows or sum(cell.count('"') for cell in cells) != tsv.count('"'):
        return False
    return tsv.startswith('"') or any(re.search('[",;\t\n]', cell[1:-1]) for cell in cells)


def _rows(text: str, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_BYTES)
    reader, line = csv.reader(StringIO(text), strict=True, **dialect), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"the quotes on line {line} do not match ({error}). In CSV, a prompt that starts "
            'with a quote is itself in quotes, with its own doubled: """Hi"" on a sign"'
        ) from None


def read_lines(text: str, wanted: str | None) -> pa.Table:
    return pa.table({"prompt": column(list(filter(str.strip, text.split("\n"))))})


def read_jsonl(text: str, wanted: str | None) -> pa.Table:
    lines = enumerate(text.split("\n"), start=1)
    return _from_records([_json(line, n) for n, line in lines if line.strip()], wanted)


def read_json(text: str, wanted: str | None) -> pa.Table:
    records = _json(text, 1)
    if not isinstance(records, list):
        raise UsageError("it must hold an array, of prompts or of objects")
    return _from_records(records, wanted)


def _json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"line {first_line + error.lineno - 1} is not valid JSON ({error.msg}). "
            "A .json file holds one array; a .jsonl file, one object a line"
        ) from None


def _from_records(records: list[Any], wanted: str | None) -> pa.Table:
    rows = [record if isinstance(record, dict) else {"prompt": record} for record in records]
    names = dict.fromkeys(name for row in rows for name in row) or {"prompt": None}
    return pa.table(
        {
            name: column([row.get(name) for row in rows], not matching([name], wanted))
            for name in names
        }
    )


def read_xlsx(data: bytes, wanted: str | None) -> pa.Table:
    try:
        # Its XML is several times the size of the text in it.
        if (
            sum(part.file_size for part in zipfile.ZipFile(BytesIO(data)).infolist())
            > 4 * MAX_BYTES
        ):
            raise UsageError(TOO_LARGE)
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
    except (zipfile.BadZipFile, CalamineError) as error:
        raise UsageError(f"it is not an xlsx workbook ({error})") from None

    def holding(name: str | None) -> list[str]:
        return [
            sheet
            for sheet, rows in sheets.items()
            if any(matching(cells, name) for cells in rows[:TITLE_ROWS])
        ]

    fitting = holding(wanted)
    if not wanted:  # A sheet of totals may well have a cell that says "Prompts".
        fitting = [sheet for name in PROMPT_COLUMNS for sheet in holding(name)] or fitting
        fitting = list(dict.fromkeys(fitting))
    if len(fitting) > 1:
        raise UsageError(f"the sheets {', '.join(fitting)} all hold prompts. Save each on its own")
    rows = sheets[(fitting or book.sheet_names)[0]]
    return from_grid(enumerate((list(map(_cell, cells)) for cells in rows), start=1), wanted)


def _cell(value: Any) -> Any:
    """A spreadsheet stores the id 7 as 7.0."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if value == "" else value


TEXT_READERS: dict[str, Callable[[str, str | None], pa.Table]] = {
    "csv": read_csv,
    "tsv": read_tsv,
    "txt": read_lines,
    "jsonl": read_jsonl,
    "ndjson": read_jsonl,
    "json": read_json,
}
