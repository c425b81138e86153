"""The output tables: each one's schema, and the rows that a prompt's finished record gives it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pyarrow as pa

from genpilot.records import SearchState, Work

Row = dict[str, Any]
ReadImage = Callable[[str], bytes]

TEXT, INT, FLOAT, BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
USAGE = pa.list_(
    pa.struct(
        {
            "role": TEXT,
            "requests": INT,
            "images": INT,
            "input_tokens": INT,
            "cached_tokens": INT,
            "output_tokens": INT,
            "seconds": FLOAT,
        }
    )
)
QUESTION = pa.struct(
    {
        "text": TEXT,
        "segment": INT,
        "aspect": TEXT,
        "kind": TEXT,
        "span": TEXT,
        "parents": pa.list_(INT),
    }
)
ROW_SETTINGS = pa.struct(
    {
        "negative_prompt": TEXT,
        "aspect_ratio": TEXT,
        "width": INT,
        "height": INT,
        "keep": pa.list_(TEXT),
        "questions": pa.list_(TEXT),
    }
)
ARMS = ("before", "free", "after")
AUDIT = pa.struct(
    dict.fromkeys((*ARMS, "weight"), FLOAT)
    | {"by_seed": pa.struct(dict.fromkeys(ARMS, pa.list_(FLOAT)))}
)
IMAGE = pa.struct({"bytes": pa.binary(), "path": TEXT})
# How `datasets` learns that a column holds pictures.
IMAGE_METADATA = {"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})}

COMMIT = "results"  # A shard is finished once this table's file exists.


@dataclass(frozen=True)
class Table:
    """`rows` leave out `key`, which leads every table."""

    columns: Mapping[str, pa.DataType]
    rows: Callable[[Any, ReadImage], Iterator[Row]]
    of_failures: bool = False

    @property
    def schema(self) -> pa.Schema:
        metadata = IMAGE_METADATA if self.columns.get("image") == IMAGE else None
        return pa.schema({"key": TEXT, **self.columns}, metadata)


def usage_rows(work: Work) -> list[Row]:
    return [{"role": role, **usage.model_dump()} for role, usage in sorted(work.usage.items())]


def image_cell(name: str, read: ReadImage) -> Row:
    return {"bytes": read(name), "path": f"{name}.png"}


def _results(state: SearchState, _: ReadImage) -> Iterator[Row]:
    result = state.result
    assert result
    yield {
        **result.model_dump(),
        **state.model_dump(
            include={"prompt", "overflow", "segments", "keep", "caption", "findings", "playbook"}
        ),
        "row_settings": state.row_settings and state.row_settings.model_dump(),
        "questions": [q.model_dump() | {"aspect": q.aspect} for q in state.questions],
        "optimized_prompt": state.candidates[result.candidate].text,
        "audit": _audit(state),
        "rounds": state.rounds,
        "leaders": state.leaders,
        "answered_by": "mixed" if len(state.answered_by) > 1 else min(state.answered_by),
        "images": state.cost.images,
        "tokens": state.cost.tokens,
        "usage": usage_rows(state),
    }


def _audit(state: SearchState) -> Row | None:
    if not state.audit:
        return None
    by_seed = state.audit.model_dump(exclude={"weight"})
    means = {arm: fmean(shares) if shares else None for arm, shares in by_seed.items()}
    return means | {"weight": state.audit.weight, "by_seed": by_seed}


def _candidates(state: SearchState, _: ReadImage) -> Iterator[Row]:
    clusters = {
        member: {"cluster": min(cluster.members), **cluster.model_dump(exclude={"round"})}
        for cluster in state.clusters
        for member in cluster.members
    }
    for candidate in state.candidates:
        judged, edits = state.judged(candidate.id), candidate.edits
        yield {
            **candidate.model_dump(),
            **clusters.get(candidate.id, {}),
            "candidate": candidate.id,
            "segment": edits[0].segment if len(edits) == 1 else None,
            "tactic": candidate.tactic,
            "score": state.score(candidate.id) if judged else None,
            "images": len(judged),
        }


def _scores(state: SearchState, _: ReadImage) -> Iterator[Row]:
    for score in state.scores:
        yield {**score.model_dump(), "score": score.value, "image_id": score.image}


def _errors(state: SearchState, _: ReadImage) -> Iterator[Row]:
    assert state.result
    for error, fixed_in in zip(state.errors, state.result.fixed_in, strict=True):
        question = state.questions[error.question]
        segment = question.segment
        yield {
            **error.model_dump(),
            "question_text": question.text,
            "aspect": question.aspect,
            "kind": question.kind,
            "segment": segment,
            "segment_text": None if segment is None else state.segments[segment].text,
            "fixed": fixed_in is not None,
            "fixed_in_round": fixed_in,
        }


def _memory(state: SearchState, _: ReadImage) -> Iterator[Row]:
    for entry in state.memory:
        text = state.candidates[entry.candidate].text
        yield {**entry.model_dump(), "text": text, "image_id": entry.image}


def _images(state: SearchState, read: ReadImage) -> Iterator[Row]:
    assert state.result
    for image in state.result.images:
        yield {
            **image.model_dump(),
            "text": state.candidates[image.candidate].text,
            "image_id": image.name,
            "image": image_cell(image.name, read),
        }


def _failures(work: Work, _: ReadImage) -> Iterator[Row]:
    assert work.failure
    yield {"prompt": work.prompt, **work.failure.model_dump(), "usage": usage_rows(work)}


FAILURES = Table(
    {"prompt": TEXT, "kind": TEXT, "message": TEXT, "usage": USAGE}, _failures, of_failures=True
)

TABLES = {
    "results": Table(
        {
            "prompt": TEXT,
            "optimized_prompt": TEXT,
            "status": TEXT,
            "reason": TEXT,
            "expected_gain": FLOAT,
            "p_better": FLOAT,
            "score_before": FLOAT,
            "score_after": FLOAT,
            "confirmed": BOOL,
            "stop_reason": TEXT,
            "candidate": INT,
            "rounds": INT,
            "leaders": pa.list_(INT),
            # Only folders of formats 1 and 2 have a value here.
            "confirmation": pa.struct(
                {
                    "test": TEXT,
                    "samples": INT,
                    "gain": FLOAT,
                    "standard_error": FLOAT,
                    "p_value": FLOAT,
                }
            ),
            "audit": AUDIT,
            "overflow": INT,
            "answered_by": TEXT,
            "segments": pa.list_(pa.struct({"text": TEXT, "start": INT, "end": INT})),
            "questions": pa.list_(QUESTION),
            "keep": pa.list_(TEXT),
            "row_settings": ROW_SETTINGS,
            "playbook": TEXT,
            "caption": TEXT,
            "findings": pa.list_(pa.struct({"branch": TEXT, "explanation": TEXT})),
            "images": INT,
            "tokens": INT,
            "usage": USAGE,
        },
        _results,
    ),
    "candidates": Table(
        {
            "candidate": INT,
            "round": INT,
            "text": TEXT,
            "parent": INT,
            "segment": INT,
            "tactic": TEXT,
            "proposer": TEXT,
            "edits": pa.list_(pa.struct({"segment": INT, "tactic": TEXT, "text": TEXT})),
            "rejection": TEXT,
            "score": FLOAT,
            "images": INT,
            "cluster": INT,
            "prior": FLOAT,
            "likelihood": FLOAT,
            "posterior": FLOAT,
            "expected_gain": FLOAT,
            "p_better": FLOAT,
        },
        _candidates,
    ),
    "scores": Table(
        {
            "candidate": INT,
            "round": INT,
            "purpose": TEXT,
            "seed": INT,
            "score": FLOAT,
            "answers": pa.list_(FLOAT),
            "ratings": pa.list_(INT),
            "missing": TEXT,
            "image_id": TEXT,
        },
        _scores,
    ),
    "errors": Table(
        {
            "pattern": TEXT,
            "explanation": TEXT,
            "branch": TEXT,
            "question": INT,
            "question_text": TEXT,
            "aspect": TEXT,
            "kind": TEXT,
            "segment": INT,
            "segment_text": TEXT,
            "fixed": BOOL,
            "fixed_in_round": INT,
        },
        _errors,
    ),
    "memory": Table(
        {
            "round": INT,
            "candidate": INT,
            "text": TEXT,
            "score": FLOAT,
            "summary": TEXT,
            "image_id": TEXT,
        },
        _memory,
    ),
    "images": Table(
        {
            "kind": TEXT,
            "candidate": INT,
            "seed": INT,
            "text": TEXT,
            "image_id": TEXT,
            "image": IMAGE,
        },
        _images,
    ),
    "failures": FAILURES,
}
