"""The rewritten catalog as CSV, JSON Lines or xlsx."""

import csv
import datetime
import re
from collections.abc import Collection, Iterable
from io import TextIOWrapper
from typing import IO, Any

import xlsxwriter

from genpilot.analytics.queries import open_run
from genpilot.analytics.rewritten import EXTRAS, rewritten
from genpilot.evaluation.figures import load_scores
from genpilot.evaluation.tables import find_evaluation
from genpilot.io.catalog.values import as_json, plain, rows_of
from genpilot.io.storage import Folder, write_file
from genpilot.ports import UsageError

Rows = Iterable[list[Any]]

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
XLSX_ROWS, XLSX_CHARACTERS = 1_048_576, 32_767
XLSX_EXACT = 10**15  # Excel keeps fifteen digits.


def export_catalog(
    folder: Folder, kind: str, url: str, extras: Collection[str] = (), evaluation: str | None = None
) -> int:
    """Returns the number of rows. `evaluation` says which, if `extras` has "evaluation"."""
    if unknown := sorted(set(extras).difference(EXTRAS)):
        raise UsageError(f"An export cannot add {unknown[0]!r}. It can add: {', '.join(EXTRAS)}.")
    if (suffix := url.rpartition(".")[2].lower()) in {*WRITERS, "parquet"} - {kind}:
        raise UsageError(f"--to names a .{suffix} file, and the format is {kind}.")
    scored = find_evaluation(folder, evaluation) if "evaluation" in extras else None
    with open_run(folder, *extras, *["errors"] * ("faults" in extras)) as database:
        if scored:
            load_scores(database, scored)
        ((count,),) = database.sql("SELECT count(*) FROM catalog").fetchall()
        if kind == "xlsx" and count >= XLSX_ROWS:
            raise UsageError(f"{count:,} rows are more than a sheet holds. Use csv or jsonl.")
        reader = rewritten(database, folder, extras)
        write_file(url, lambda file: WRITERS[kind](reader.schema.names, rows_of(reader), file))
    return int(count)


def _write_jsonl(names: list[str], rows: Rows, file: IO[bytes]) -> None:
    for row in rows:
        file.write(as_json(dict(zip(names, row, strict=True))).encode() + b"\n")


def _write_csv(names: list[str], rows: Rows, file: IO[bytes]) -> None:
    def inert(value: Any) -> Any:
        """CSV has no cell types: only an apostrophe keeps a spreadsheet from running the text."""
        value = _flat(value)
        risky = isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value)
        return f"'{value}" if risky else value

    text = TextIOWrapper(file, "utf-8-sig", newline="")  # Without the mark, Excel garbles UTF-8.
    writer = csv.writer(text)
    writer.writerow(map(inert, names))
    writer.writerows(map(inert, row) for row in rows)
    text.detach()


def _write_xlsx(names: list[str], rows: Rows, file: IO[bytes]) -> None:
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet, bold = book.add_worksheet("catalog"), book.add_format({"bold": True})
        dates = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        sheet.freeze_panes(1, 0)
        for index, name in enumerate(names):
            sheet.set_column(
                index, index, 60 if re.search("(?i)prompt|text|caption|reason|faults", name) else 16
            )
            sheet.write_string(0, index, name, bold)
        for line, row in enumerate(rows, start=1):
            for index, value in enumerate(map(_flat, row)):
                if value is None:
                    continue
                if isinstance(value, int | float) and abs(value) < XLSX_EXACT:
                    sheet.write(line, index, value)
                elif type(value) in dates and not getattr(value, "tzinfo", None):
                    sheet.write_datetime(line, index, value, dates[type(value)])
                elif len(str(value)) <= XLSX_CHARACTERS:
                    sheet.write_string(line, index, str(value))
                else:
                    raise UsageError(
                        f"Row {line}'s {names[index]} is too long for a cell. Use csv or jsonl."
                    )


def _flat(value: Any) -> Any:
    if isinstance(value, bytes):
        return plain(value)
    return as_json(value) if isinstance(value, dict | list) else value


WRITERS = {"csv": _write_csv, "jsonl": _write_jsonl, "xlsx": _write_xlsx}
