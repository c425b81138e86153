"""The items of an evaluation: each prompt of the run that counts, with its questions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from genpilot.analytics.evaluation.questions import QuestionSet, geneval_questions
from genpilot.analytics.exports.catalog import as_json, rows_of
from genpilot.analytics.exports.splits import are_near
from genpilot.analytics.queries import open_run, sql
from genpilot.io.catalog import Catalog, batch_rows
from genpilot.io.evaluations import EVALUATION_ITEMS
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.records import OVERALL, Benchmark, BenchmarkQuestion, Item, RowSettings, Task, key_of


@dataclass(frozen=True)
class Source:
    """A catalog row that the run was asked for. `questions` are the search's own."""

    row: int
    prompt: str
    row_settings: RowSettings | None
    optimized_prompt: str
    status: str
    questions: list[dict[str, Any]] | None
    columns: dict[str, Any]

    @property
    def id(self) -> str | None:
        named = (self.columns.get(name) for name in ("item_id", "id"))
        return next((str(value) for value in named if value not in (None, "")), None)


def benchmark_of(run: Folder, question_sets: Sequence[QuestionSet] | None) -> Benchmark:
    if question_sets is not None:
        return "dpg"
    with open_snapshot(run) as snapshot:
        names = {field.name for field in snapshot.schema_arrow.field("columns").type}
    return "geneval" if {"tag", "include"} <= names else "own"


def items(run: Folder, question_sets: Sequence[QuestionSet] | None) -> Catalog:
    """The items as a catalog whose prompts are tasks, so that it is planned like any other."""

    def batches() -> Iterator[pa.RecordBatch]:
        rows = _rows(run, question_sets)
        while chunk := list(islice(rows, 4_096)):
            yield pa.RecordBatch.from_pylist(chunk, EVALUATION_ITEMS)

    return Catalog(run.url, EVALUATION_ITEMS, "task", batches)


def sources(run: Folder) -> Iterator[Source]:
    with open_run(run, "questions") as database, open_snapshot(run) as snapshot:
        database.execute(sql("sources"))
        for batch in snapshot.iter_batches(batch_rows(snapshot), columns=["columns"]):
            theirs = pa.RecordBatch.from_struct_array(batch["columns"])
            ours = database.fetchmany(len(batch))
            for (counts, *known), values in zip(ours, rows_of([theirs]), strict=True):
                if counts:
                    row, prompt, optimized, status, questions, stored = known
                    columns = dict(zip(theirs.schema.names, values, strict=True))
                    item = Item.load(prompt, stored)
                    yield Source(row, *item, optimized, status, questions, columns)


def _rows(run: Folder, question_sets: Sequence[QuestionSet] | None) -> Iterator[dict[str, Any]]:
    benchmark, seen = benchmark_of(run, question_sets), set()
    by_id = {found.item: found for found in question_sets or ()}
    by_text = {" ".join(found.prompt.split()): found for found in question_sets or ()}
    for source in sources(run):
        if benchmark == "dpg":
            text, named = " ".join(source.prompt.split()), by_id.get(source.id or "")
            # A catalog's own ids may meet the benchmark's by chance, so the text comes first.
            agrees = named and " ".join(named.prompt.split()) == text
            if not (found := named if agrees else by_text.get(text) or _if_alike(named, text)):
                continue
            item, questions = found.item, found.questions
        elif benchmark == "geneval":
            item, questions = f"{source.row:05}", _geneval(source)
        else:
            item = source.id or f"{source.row:05}"
            questions = tuple(
                BenchmarkQuestion(
                    text=q["text"], category=q["aspect"], kind=q["kind"], span=q["span"]
                )
                for q in source.questions or ()
            )
        identity = item if benchmark != "own" else (source.prompt, source.row_settings)
        if identity not in seen:
            seen.add(identity)
            yield _row(benchmark, item, source, questions)


def _if_alike(found: QuestionSet | None, text: str) -> QuestionSet | None:
    """A benchmark's two copies of a prompt can differ in a character or two."""
    return found if found and are_near(found.prompt, text) else None


def _geneval(source: Source) -> tuple[BenchmarkQuestion, ...]:
    try:
        return geneval_questions(source.columns)
    except (LookupError, TypeError, ValueError):
        raise UsageError(f"row {source.row}'s tag and include are not in GenEval's form") from None


def _row(
    benchmark: Benchmark, item: str, source: Source, questions: tuple[BenchmarkQuestion, ...]
) -> dict[str, Any]:
    counted = questions[:1] if benchmark == "geneval" else questions
    weights = Counter([OVERALL, *(question.category for question in counted)])
    task = Task(
        benchmark=benchmark,
        prompt=source.prompt,
        optimized_prompt=source.optimized_prompt,
        questions=questions,
        row_settings=source.row_settings,
    )
    return {
        "item": item,
        "source_row": source.row,
        "source_key": key_of(source.prompt, source.row_settings),
        "source_prompt": source.prompt,
        "optimized_prompt": source.optimized_prompt,
        "status": source.status,
        "metadata": as_json(_without_nulls(source.columns) if benchmark == "geneval" else {}),
        "weights": [{"category": name, "weight": weight} for name, weight in weights.items()],
        "task": task.model_dump_json() if questions else None,
    }


def _without_nulls(value: Any) -> Any:
    """A table gives every row every field, and GenEval's evaluator tests for their presence."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
