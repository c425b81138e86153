"""The formats that are read whole. A reader's `UsageError` goes on from "cannot be read:"."""

import csv
import json
import math
import re
import zipfile
from collections.abc import Callable, Iterator
from io import BytesIO, StringIO
from itertools import islice
from typing import Any

import charset_normalizer
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from genpilot.io.catalog.columns import TITLE_ROWS, column, from_grid, matching
from genpilot.ports import UsageError

MAX_BYTES = 128 * 2**20
TOO_LARGE = (
    f"it holds over {MAX_BYTES >> 20} MiB, the limit for formats that are read whole. "
    "Save it as Parquet, which has no limit"
)
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = ",;\t|"


def read_text(data: bytes) -> str:
    """The text, with `\\n` for every kind of line end."""
    readings = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    # Almost any bytes pass for Windows-1252, so it comes last, and only if it reads as language.
    found = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if found is None or (found.encoding == "cp1252" and found.chaos > 0.2):
        raise UsageError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8")
    if "\0" in str(found):
        raise UsageError(
            "it holds NUL characters. Remove them, or if it is UTF-16, save it as UTF-8"
        )
    return StringIO(str(found), newline=None).read()


def read_csv(data: bytes, wanted: str | None) -> pa.Table:
    text = read_text(data)
    # Only the header can be trusted to show the delimiter: prompts are full of commas.
    lines = list(islice(filter(str.strip, StringIO(text)), TITLE_ROWS))
    headers = (line for line in lines if matching(re.split(f'["{DELIMITERS}\n]', line), wanted))
    header = next(headers, lines[0] if lines else "")
    fitting = "".join(d for d in DELIMITERS if matching(re.split(f'["{d}\n]', header), wanted))
    try:
        sniffed = csv.Sniffer().sniff(header, fitting or DELIMITERS)
        dialect = {"delimiter": sniffed.delimiter, "skipinitialspace": sniffed.skipinitialspace}
    except csv.Error:
        dialect = {"delimiter": "\x1f"}  # One column, so no character of a prompt parts it.
    return from_grid(_rows(text, **dialect), wanted)


def read_tsv(data: bytes, wanted: str | None) -> pa.Table:
    return from_grid(_rows(read_text(data), delimiter="\t", quoting=csv.QUOTE_NONE), wanted)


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


def read_lines(data: bytes, wanted: str | None) -> pa.Table:
    return pa.table({"prompt": column(list(filter(str.strip, read_text(data).split("\n"))))})


def read_jsonl(data: bytes, wanted: str | None) -> pa.Table:
    lines = enumerate(read_text(data).split("\n"), start=1)
    return _from_records([_json(line, n) for n, line in lines if line.strip()], wanted)


def read_json(data: bytes, wanted: str | None) -> pa.Table:
    records = _json(read_text(data), 1)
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
    fitting = [
        name
        for name, rows in sheets.items()
        if any(matching(cells, wanted) for cells in rows[:TITLE_ROWS])
    ]
    if len(fitting) > 1:
        raise UsageError(f"the sheets {', '.join(fitting)} all hold prompts. Save each on its own")
    rows = sheets[(fitting or book.sheet_names)[0]]
    return from_grid(enumerate((list(map(_cell, cells)) for cells in rows), start=1), wanted)


def _cell(value: Any) -> Any:
    """A spreadsheet stores the id 7 as 7.0."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if value == "" else value


READERS: dict[str, Callable[[bytes, str | None], pa.Table]] = {
    "csv": read_csv,
    "tsv": read_tsv,
    "txt": read_lines,
    "jsonl": read_jsonl,
    "ndjson": read_jsonl,
    "json": read_json,
    "xlsx": read_xlsx,
}
