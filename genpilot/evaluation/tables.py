"""`evaluations/<id>/`: folders that are planned, journalled and committed just as a run's is."""

from collections.abc import Iterator

import pyarrow as pa

from genpilot.evaluation.records import EvaluationManifest, EvaluationState
from genpilot.io.manifest import MANIFEST, read_provenance
from genpilot.io.storage import Folder
from genpilot.io.tables import (
    FAILURES,
    FLOAT,
    IMAGE,
    INT,
    TEXT,
    USAGE,
    ReadImage,
    Row,
    Table,
    image_cell,
    usage_rows,
)
from genpilot.ports import UsageError
from genpilot.records import key_of

EVALUATIONS = "evaluations"
CHOICES = "choices"  # Evaluations by which prompts were chosen. Their figures are no measure.
# The catalog of an evaluation.
EVALUATION_ITEMS = pa.schema(
    {
        "item": TEXT,
        "source_row": INT,
        "source_key": TEXT,
        "source_prompt": TEXT,
        "optimized_prompt": TEXT,
        "status": TEXT,
        "metadata": TEXT,  # The catalog's row, as JSON.
        # What the item adds to each figure's denominator, whether or not it can be evaluated.
        # One that the question file lacks adds nothing.
        "weights": pa.list_(pa.struct({"category": TEXT, "weight": INT})),
    }
)


def _results(state: EvaluationState, _: ReadImage) -> Iterator[Row]:
    task, before, after = state.task, state.rates["original"], state.rates["optimized"]
    yield {
        **task.model_dump(),
        "questions": [question.model_dump() for question in state.questions],
        "prompt_key": key_of(task.prompt, task.row_settings),
        "rates": [{"category": c, "before": before[c], "after": after[c]} for c in before],
        "tiles": [tile.model_dump() for tile in state.tiles],
        "usage": usage_rows(state),
    }


def _images(state: EvaluationState, read: ReadImage) -> Iterator[Row]:
    for tile in state.tiles:
        if tile.image:
            yield tile.model_dump() | {"image": image_cell(tile.image, read)}


EVALUATION_TABLES = {
    "results": Table(
        {
            "prompt_key": TEXT,
            "prompt": TEXT,
            "optimized_prompt": TEXT,
            "questions": pa.list_(
                pa.struct({"text": TEXT, "category": TEXT, "parents": pa.list_(INT)})
            ),
            "rates": pa.list_(pa.struct({"category": TEXT, "before": FLOAT, "after": FLOAT})),
            "tiles": pa.list_(
                pa.struct({"side": TEXT, "index": INT, "seed": INT, "answers": pa.list_(FLOAT)})
            ),
            "usage": USAGE,
        },
        _results,
    ),
    "images": Table({"side": TEXT, "index": INT, "seed": INT, "image": IMAGE}, _images),
    "failures": FAILURES,
}


def manifest_of(folder: Folder) -> EvaluationManifest:
    if manifest := read_provenance(folder, EvaluationManifest):
        return manifest
    raise UsageError(f"{folder.url} holds no finished work of 'genpilot evaluate'.")


def evaluation_ids(run: Folder) -> list[str]:
    return [
        name for name in run.names(EVALUATIONS) if run.exists(f"{EVALUATIONS}/{name}/{MANIFEST}")
    ]


def find_evaluation(run: Folder, wanted: str | None) -> Folder:
    """The named evaluation, or else the run's only one."""
    known = evaluation_ids(run)
    fitting = [name for name in known if wanted in (None, name)]
    if len(fitting) == 1:
        return run / f"{EVALUATIONS}/{fitting[0]}"
    if not known:
        raise UsageError(f"{run.url} has no evaluation. Run: genpilot evaluate {run.url}")
    raise UsageError(f"Name one of {run.url}'s evaluations with --evaluation: {', '.join(known)}.")
