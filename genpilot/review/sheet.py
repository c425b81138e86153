"""Decisions from an exported sheet, in which a reviewer filled in or edited cells."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from genpilot.analytics.exports.catalog import FORMULA
from genpilot.analytics.queries import open_run, set_decisions
from genpilot.analytics.rewritten import added_name, write_catalog
from genpilot.configs.settings import MAX_PROMPT_LENGTH
from genpilot.io.catalog import Catalog, open_catalog
from genpilot.io.decisions import Decision, DecisionLog
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder
from genpilot.ports import UsageError

ACCEPTS = {"accepted", "accept", "yes", "ok", "edited", "edit", "runner_up", "runner-up"}
DECLINES = {"original", "keep original", "no", "reject", "rejected", "decline", "declined"}


class Line(NamedTuple):
    """A row of the sheet, with its cells as `_plain` text."""

    prompt: str
    key: str
    optimized_prompt: str
    status: str
    decision: str


class Known(NamedTuple):
    key: str
    prompt: str
    rewrite: str


def import_sheet(folder: Folder, url: str, encoding: str | None = None) -> list[Decision]:
    """Store what the sheet changes, and return it. One bad row refuses the whole sheet."""
    with open_snapshot(folder) as snapshot:
        theirs = snapshot.schema_arrow.field("columns").type.names
        sheet = open_catalog(
            url, snapshot.schema_arrow.metadata[b"prompt_column"].decode(), encoding
        )
    log, changes = DecisionLog(folder), dict[str, Decision]()
    with open_run(folder) as database:
        known = defaultdict(list)
        query = "SELECT DISTINCT key, prompt, optimized_prompt FROM outcomes WHERE key IS NOT NULL"
        for row in map(Known._make, database.sql(query).fetchall()):
            known[row.key].append(row)
            known[_bare(row.prompt)].append(row)
        for number, line in enumerate(_lines(sheet, theirs), 1):
            try:
                change = _change(line, known.get(line.key or _bare(line.prompt), []), log)
                if change and changes.setdefault(change.key, change) != change:
                    raise ValueError("an earlier row has this prompt too, and another decision")
            except ValueError as error:
                raise UsageError(
                    f"Nothing was imported. In row {number} of {url}, {error}."
                ) from None
        if changes:
            log.append(list(changes.values()))
            set_decisions(database, log.table())
            write_catalog(database, folder)
    return list(changes.values())


def _lines(sheet: Catalog, theirs: list[str]) -> Iterator[Line]:
    titles = {title.strip().casefold(): title for title in sheet.schema.names}
    ours = [titles.get(added_name(name, theirs)) for name in Line._fields[1:]]
    if not ours[1]:
        raise UsageError(
            f"{sheet.url} has no column {added_name('optimized_prompt', theirs)}. "
            "Start from a sheet that 'genpilot export --with decision' wrote."
        )
    for batch in sheet.batches():
        columns = [
            batch[n].to_pylist() if n else [None] * len(batch) for n in (sheet.prompt_column, *ours)
        ]
        yield from (Line(*map(_plain, cells)) for cells in zip(*columns, strict=True))


def _change(line: Line, matches: list[Known], log: DecisionLog) -> Decision | None:
    word = line.decision.casefold()
    if word and word not in ACCEPTS | DECLINES:
        raise ValueError(f"the decision {line.decision!r} is none of: accepted, original, edited")
    untouched = _bare(line.optimized_prompt) in ("", _bare(line.prompt))
    # A row that had no rewrite when it was exported may have got one since.
    if (
        not word
        and untouched
        and not (line.optimized_prompt and line.status in ("improved", "rewritten"))
    ):
        return None
    if not word and any(_bare(line.optimized_prompt) == _bare(row.rewrite) for row in matches):
        return None
    if len(matches) != 1:
        raise ValueError(
            "several rows have this prompt; export with --with decision, which adds their keys"
            if matches
            else "the prompt is not in this folder's catalog"
        )
    key, prompt, rewrite = matches[0]
    standing = log.standing.get(key)
    texts = {_bare(text): text for text in (standing and standing.text, rewrite, prompt) if text}
    text = prompt if untouched else texts.get(_bare(line.optimized_prompt), line.optimized_prompt)
    if text not in texts.values():
        _check_edit(line, prompt)
    if word in DECLINES:
        text = prompt
    elif word and untouched and (line.status != "pending" or not line.optimized_prompt):
        text = rewrite  # It was exported with its original kept, and is accepted after all.
    return None if standing and standing.text == text else Decision.of(key, text, prompt, rewrite)


def _check_edit(line: Line, prompt: str) -> None:
    if line.decision.casefold() in DECLINES:
        raise ValueError("the text is edited, and the decision is to keep the original. Choose one")
    if _bare(line.prompt) != _bare(prompt):
        raise ValueError("the prompt has changed too, as when a sheet is saved in another encoding")
    if len(line.optimized_prompt) > MAX_PROMPT_LENGTH:
        raise ValueError(f"the text has over {MAX_PROMPT_LENGTH:,} characters")


def _plain(cell: object) -> str:
    """Without the apostrophe that keeps a CSV's text from being run."""
    text = "" if cell is None else str(cell)
    return (text[1:] if text[:1] == "'" and FORMULA.match(text[1:]) else text).strip()


def _bare(text: str) -> str:
    """Spreadsheets change line ends and outer spaces."""
    return " ".join(_plain(text).split())
