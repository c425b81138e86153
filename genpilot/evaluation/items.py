"""The items of an evaluation: each prompt of the run that counts, with its questions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from genpilot.analytics.queries import open_run
from genpilot.analytics.similarity import are_near
from genpilot.evaluation import sql
from genpilot.evaluation.questions import QuestionSet, geneval_questions
from genpilot.evaluation.records import OVERALL, Benchmark, BenchmarkQuestion, Task
from genpilot.evaluation.tables import EVALUATION_ITEMS
from genpilot.io.catalog import batch_rows
from genpilot.io.catalog.values import as_json, rows_of
from genpilot.io.snapshot import Entry, Listing, open_snapshot
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.records import RowSettings, key_of


@dataclass(frozen=True)
class Source:
    """A catalog row that the run was asked for. `questions` are the search's own."""

    row: int
    prompt: str
    optimized_prompt: str
    status: str
    questions: list[dict[str, Any]] | None
    row_settings: RowSettings | None
    columns: dict[str, Any]

    @property
    def key(self) -> str:
        return key_of(self.prompt, self.row_settings)

    @property
    def id(self) -> str:
        named = (self.columns.get(name) for name in ("item_id", "id"))
        return next((str(value) for value in named if value not in (None, "")), f"{self.row:05}")


def benchmark_of(columns: pa.Schema, question_sets: Sequence[QuestionSet] | None) -> Benchmark:
    if question_sets is not None:
        return "dpg"
    return "geneval" if {"tag", "include"} <= set(columns.names) else "own"


def sources(run: Folder, sample: int | None = None) -> Iterator[Source]:
    """The rows that count, or those of a random `sample` of their prompts."""
    with open_run(run, "questions") as database, open_snapshot(run) as snapshot:
        database.execute(sql("sources"), {"sample": sample})
        upcoming, end = database.fetchone(), 0
        for batch in snapshot.iter_batches(batch_rows(snapshot), columns=["columns"]):
            start, end, ours = end, end + len(batch), []
            while upcoming and upcoming[0] < end:
                ours.append(upcoming)
                upcoming = database.fetchone()
            places = pa.array([row - start for row, *_ in ours], pa.int64())
            theirs = pa.RecordBatch.from_struct_array(batch["columns"].take(places))
            for (row, *known, details), values in zip(ours, rows_of([theirs]), strict=True):
                prompt, text, status, questions = known
                columns = dict(zip(theirs.schema.names, values, strict=True))
                yield Source(
                    row, prompt, text, status, questions, RowSettings.load(details), columns
                )


class Examiner:
    """Finds each row's questions. If it `can_ask` the agent, a row may go without."""

    def __init__(
        self, benchmark: Benchmark, question_sets: Sequence[QuestionSet] | None, can_ask: bool
    ) -> None:
        self._benchmark, self._can_ask = benchmark, can_ask
        self._by_id = {found.item: found for found in question_sets or ()}
        self._by_text = {" ".join(found.prompt.split()): found for found in question_sets or ()}

    def listing(self, rows: Iterable[Source]) -> Listing:
        """Raises `UsageError`, once it is read to its end, if no row can be evaluated."""

        def batches() -> Iterator[tuple[pa.RecordBatch, Sequence[Entry]]]:
            items, counted = self._items(rows), False
            while chunk := list(islice(items, 4_096)):
                stored, entries = zip(*chunk, strict=True)
                counted |= any(row["weights"] for row in stored)
                yield pa.RecordBatch.from_pylist(stored, EVALUATION_ITEMS), entries
            if not counted:
                which = " that the question file has" * (self._benchmark == "dpg")
                raise UsageError(f"There is no prompt to evaluate{which}.")

        return Listing(EVALUATION_ITEMS, "source_prompt", batches())

    def _items(self, rows: Iterable[Source]) -> Iterator[tuple[dict[str, Any], Entry]]:
        seen = set()
        for source in rows:
            name, questions = self._questions(source)
            identity = source.key if self._benchmark == "own" or questions is None else name
            if identity not in seen:
                seen.add(identity)
                yield self._item(name, source, questions)

    def _questions(self, source: Source) -> tuple[str, tuple[BenchmarkQuestion, ...] | None]:
        """The row's name in the benchmark, and its questions: None if the file lacks it."""
        if self._benchmark == "geneval":
            return f"{source.row:05}", _geneval(source)
        if self._benchmark == "own":
            return source.id, tuple(
                BenchmarkQuestion(
                    text=q["text"], category=q["aspect"], kind=q["kind"], span=q["span"]
                )
                for q in source.questions or ()
            )
        text, named = " ".join(source.prompt.split()), self._by_id.get(source.id)
        # A catalog's own ids may meet the benchmark's by chance, so the text comes first.
        agrees = named and " ".join(named.prompt.split()) == text
        found = named if agrees else self._by_text.get(text) or _if_alike(named, text)
        return (found.item, found.questions) if found else (source.id, None)

    def _item(
        self, name: str, source: Source, questions: tuple[BenchmarkQuestion, ...] | None
    ) -> tuple[dict[str, Any], Entry]:
        geneval = self._benchmark == "geneval"
        categories = [question.category for question in questions or ()][: 1 if geneval else None]
        weights = Counter(() if questions is None else (OVERALL, *categories))
        row = {
            "item": name,
            "source_row": source.row,
            "source_key": source.key,
            "source_prompt": source.prompt,
            "optimized_prompt": source.optimized_prompt,
            "status": source.status,
            "metadata": as_json(_without_nulls(source.columns) if geneval else {}),
            "weights": [{"category": name, "weight": weight} for name, weight in weights.items()],
        }
        if questions is None or not (questions or self._can_ask):
            return row, Entry(None, source.prompt)
        task = Task(
            benchmark=self._benchmark,
            prompt=source.prompt,
            optimized_prompt=source.optimized_prompt,
            questions=questions,
            row_settings=source.row_settings,
        )
        return row, Entry(*task.item)


def _if_alike(found: QuestionSet | None, text: str) -> QuestionSet | None:
    """A benchmark's two copies of a prompt can differ in a character or two."""
    return found if found and are_near(found.prompt, text) else None


def _geneval(source: Source) -> tuple[BenchmarkQuestion, ...]:
    try:
        return geneval_questions(source.columns)
    except (LookupError, TypeError, ValueError):
        raise UsageError(
            f"The tag and include of row {source.row + 1} are not in GenEval's form."
        ) from None


def _without_nulls(value: Any) -> Any:
    """A table gives every row every field, and GenEval's evaluator tests for their presence."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
