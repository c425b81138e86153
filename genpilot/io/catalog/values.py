"""A catalog's cells as Python values, and as JSON."""

import base64
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa


def rows_of(batches: Iterable[pa.RecordBatch]) -> Iterator[list[Any]]:
    """Rows of Python values, with JSON columns as the values that they stand for."""
    for batch in batches:
        columns = [
            [json.loads(text or "null") for text in column.to_pylist()]
            if column.type == pa.json_()
            else column.to_pylist()
            for column in batch.columns
        ]
        yield from map(list, zip(*columns, strict=True))


def as_json(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False, default=str)


def plain(value: Any) -> Any:
    """The value with what JSON lacks replaced: bytes by base64, NaN and infinity by null."""
    match value:
        case bytes():
            return base64.b64encode(value).decode()
        case float() if not math.isfinite(value):
            return None
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(plain, value))
    return value
