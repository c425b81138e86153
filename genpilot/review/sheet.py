"""Decisions from an exported sheet, in which a reviewer filled in or edited cells."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from genpilot.analytics.queries import open_run, set_decisions
from genpilot.analytics.rewritten import added_name, write_catalog
from genpilot.configs.settings import MAX_PROMPT_LENGTH
from genpilot.export.catalog import FORMULA
from genpilot.io.catalog import Catalog, open_catalog
from genpilot.io.decisions import Decision, DecisionLog
from genpilot.io.snapshot import their_columns
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.review import sql

SHOWN = 10
ACCEPTS = {"accepted", "accept", "yes", "ok"}
EDITS = {"edited", "edit", "runner_up", "runner-up"}
DECLINES = {"original", "keep original", "no", "reject", "rejected", "decline", "declined"}


class Line(NamedTuple):
    """A row of the sheet, with its cells as `_plain` text."""

    prompt: str
    key: str
    optimized_prompt: str
    status: str
    decision: str
    score_after: str


class Known(NamedTuple):
    key: str
    prompt: str
    rewrite: str
    score: float | None
    finished: bool

    def is_in(self, line: Line) -> bool:
        """Whether the line was exported from this search, as far as its score shows."""
        with suppress(ValueError):
            theirs = float(line.score_after.replace(",", "."))
            return self.score is not None and abs(theirs - self.score) < 1e-6
        return line.status not in ("improved", "rewritten") or self.finished


class Imported(NamedTuple):
    """`skipped` rows have a decision, and no searched prompt in the folder for it to be about."""

    decisions: list[Decision]
    skipped: int


def import_sheet(folder: Folder, url: str, encoding: str | None = None) -> Imported:
    """Store what the sheet changes. One bad row refuses the whole sheet."""
    theirs, prompt_column = their_columns(folder)
    sheet, log = open_catalog(url, prompt_column, encoding), DecisionLog(folder)
    changes, skipped, faults = dict[str, Decision](), 0, list[str]()
    with open_run(folder) as database:
        known = defaultdict(list)
        for row in map(Known._make, database.sql(sql("known")).fetchall()):
            known[row.key].append(row)
            known[_bare(row.prompt)].append(row)
        for number, line in enumerate(_lines(sheet, theirs.names), 2):
            matches = known.get(line.key or _bare(line.prompt), [])
            try:
                change = _change(line, matches, log)
                if change and changes.setdefault(change.key, change) != change:
                    raise ValueError("an earlier row has this prompt too, and another decision")
            except LookupError:
                skipped += 1
            except ValueError as error:
                faults.append(f"\n  row {number}: {error}")
        if faults:
            more = f"\n  and {len(faults) - SHOWN:,} more" * (len(faults) > SHOWN)
            raise UsageError(f"Nothing was imported from {url}:{''.join(faults[:SHOWN])}{more}")
        if changes:
            log.append(list(changes.values()))
            set_decisions(database, log.table())
            write_catalog(database, folder)
    return Imported(list(changes.values()), skipped)


def _lines(sheet: Catalog, theirs: list[str]) -> Iterator[Line]:
    titles = {title.strip().casefold(): title for title in sheet.schema.names}
    ours = [titles.get(added_name(name, theirs)) for name in Line._fields[1:]]
    if not ours[1]:
        raise UsageError(
            f"{sheet.url} has no column {added_name('optimized_prompt', theirs)}. "
            "Start from a sheet that 'genpilot export --with decision' wrote."
        )
    for batch in sheet.batches():
        names = sheet.prompt_column, *ours
        columns = [batch[name].to_pylist() if name else [None] * len(batch) for name in names]
        yield from (Line(*map(_plain, cells)) for cells in zip(*columns, strict=True))


def _change(line: Line, matches: list[Known], log: DecisionLog) -> Decision | None:
    """Raises `LookupError` if there is nothing to decide on, and `ValueError` for a mistake."""
    word, cell = line.decision.casefold(), _bare(line.optimized_prompt)
    if word and word not in ACCEPTS | EDITS | DECLINES:
        raise ValueError(f"the decision {line.decision!r} is none of: accepted, original, edited")
    as_given = cell in ("", _bare(line.prompt))
    if not word:
        # The sheet may be older than this row's result, or come from another folder.
        unsearched = not cell or (as_given and line.status not in ("improved", "rewritten"))
        if unsearched or any(cell == _bare(row.rewrite) for row in matches):
            return None
        if matches and not any(row.is_in(line) for row in matches):
            raise ValueError("its text differs, and it is not from this search. Give it a decision")
    if len(matches) > 1:
        raise ValueError("several rows have this prompt; export with --with decision, for its key")
    key, prompt, rewrite, _, finished = matches[0]
    standing = log.standing.get(key)
    texts = {_bare(text): text for text in (standing and standing.text, rewrite, prompt) if text}
    text = prompt if as_given else texts.get(cell, line.optimized_prompt)
    if text not in texts.values():
        _check_edit(line, prompt)
    if word in DECLINES:
        text = prompt
    elif word in ACCEPTS and as_given:
        if not finished or line.status in ("pending", "failed"):
            raise LookupError
        text = rewrite  # It was exported with its original kept, and is accepted after all.
    if standing and standing.text == text:
        return None
    return Decision.of(key, text, prompt, rewrite if finished else None)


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
