"""The benchmarks' own questions, which the search never sees."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from genpilot.evaluation.records import BenchmarkQuestion
from genpilot.io.catalog import open_catalog
from genpilot.ports import UsageError

DPG_COLUMNS = ("item_id", "proposition_id", "dependency", "category_broad")
DPG_QUESTION = "question_natural_language"
COUNTS = "no one two three four five six seven eight nine ten".split()
PLACES = {"left of": "to the left of", "right of": "to the right of"}


@dataclass(frozen=True)
class QuestionSet:
    item: str
    prompt: str
    questions: tuple[BenchmarkQuestion, ...]


def read_question_file(url: str) -> list[QuestionSet]:
    """A file in DPG-Bench's columns, as DSG's is too."""
    catalog = open_catalog(url, "text")
    if missing := [c for c in (*DPG_COLUMNS, DPG_QUESTION) if c not in catalog.schema.names]:
        raise UsageError(f"{url} is not a DPG-Bench question file: it lacks {', '.join(missing)}.")
    items = defaultdict(list)
    for batch in catalog.batches():
        for row in batch.to_pylist():
            if row[DPG_QUESTION]:
                items[str(row["item_id"])].append(row)
    return [
        QuestionSet(item, rows[0][catalog.prompt_column], _linked(rows))
        for item, rows in items.items()
    ]


def _linked(rows: Sequence[Mapping[str, Any]]) -> tuple[BenchmarkQuestion, ...]:
    """A parent that is 0, the question itself, missing or not a number is no parent."""
    places = {str(row["proposition_id"]).strip(): place for place, row in enumerate(rows)}
    places.pop("0", None)
    return tuple(
        BenchmarkQuestion(
            text=row[DPG_QUESTION],
            category=(row["category_broad"] or "other").strip(),
            parents=tuple(
                places[name]
                for name in re.split(r"\s*,\s*", str(row["dependency"]).strip())
                if places.get(name, place) != place
            ),
        )
        for place, row in enumerate(rows)
    )


def geneval_questions(metadata: Mapping[str, Any]) -> tuple[BenchmarkQuestion, ...]:
    """One question for each thing that GenEval's detector would check."""
    wanted, texts = metadata["include"], []
    capped = {entry["class"] for entry in metadata.get("exclude") or ()}
    for entry in wanted:
        name, count = entry["class"], entry["count"]
        if count > 1 or name in capped:
            bound = "exactly" if name in capped else "at least"
            texts.append(f"Is the number of {name} objects in the image {bound} {COUNTS[count]}?")
        else:
            texts.append(f"Is there {'an' if name[0] in 'aeiou' else 'a'} {name} in the image?")
        if entry.get("color"):
            texts.append(f"Is the {name} {entry['color']}?")
        if entry.get("position"):
            relation, other = entry["position"]
            place = PLACES.get(relation, relation)
            texts.append(f"Is the {name} {place} the {wanted[int(other)]['class']}?")
    return tuple(BenchmarkQuestion(text=text, category=metadata["tag"]) for text in texts)
