"""The gallery: a card for each prompt of a stated sample."""

import base64
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from io import BytesIO
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from genpilot.analytics.queries import sql
from genpilot.io.database import Database
from genpilot.io.shards import rows_by_key
from genpilot.io.storage import Folder
from genpilot.io.tables import Row
from genpilot.ports import Picture

EACH = 50  # Of the best, the worst and the random draw.
THUMBNAIL = 320
SHOWN = 8  # Candidates in each round's list.
PLOTTED = 120


class Check(NamedTuple):
    question: str
    before: float
    after: float
    flip: str


class Round(NamedTuple):
    number: int
    drawn: list[Row]
    refused: list[Row]
    tried: int
    memory: list[Row]


@dataclass(frozen=True)
class Card:
    result: Row
    images: dict[str, Row]
    diff: list[tuple[str, str]]
    errors: list[Row]
    checks: list[Check]
    rounds: list[Round]
    points: list[Row]


def gallery(
    database: Database, folder: Folder, settings: Mapping[str, Any]
) -> tuple[list[Card], int]:
    """The cards, the greatest gain first, and how many prompts they were drawn from."""
    ((total,),) = database.sql(
        "SELECT count(*) FROM results SEMI JOIN catalog USING (key)"
    ).fetchall()
    database.execute(sql("gallery"), {"each": EACH, "total": total}).fetchall()
    places = dict(
        database.sql("SELECT key, shard FROM results SEMI JOIN sampled USING (key)").fetchall()
    )
    rows: dict[str, dict[str, list[Row]]] = {key: defaultdict(list) for key in places}
    for table in ("results", "candidates", "scores", "errors", "memory"):
        for row in rows_by_key(folder, table, places):
            rows[row["key"]][table].append(row)
    for row in rows_by_key(folder, "images", places):
        if row["kind"] in ("before", "after"):
            rows[row["key"]]["images"].append(row | {"image": _thumbnail(row["image"]["bytes"])})
    cards = [_card(tables, settings["search"]["threshold"]) for tables in rows.values()]
    cards.sort(key=lambda c: (c.result["score_before"] - c.result["score_after"], c.result["key"]))
    return cards, total


def word_diff(old: str, new: str) -> list[tuple[str, str]]:
    """Runs of text, each `same`, `del` or `ins`."""
    a, b = (re.findall(r"[\u3040-\u9fff]\s*|\w+\s*|\W\s*", text) for text in (old, new))
    matcher = SequenceMatcher(None, [w.strip() for w in a], [w.strip() for w in b], autojunk=False)
    runs = []
    for kind, a_start, a_end, b_start, b_end in matcher.get_opcodes():
        removed, added = "".join(a[a_start:a_end]), "".join(b[b_start:b_end])
        runs += (
            [("same", max(added, removed, key=len))]
            if kind == "equal"
            else [("del", removed), ("ins", added)]
        )
    return [run for run in runs if run[1]]


def _card(tables: Mapping[str, list[Row]], threshold: float) -> Card:
    (result,), candidates = tables["results"], tables["candidates"]
    rounds = []
    for number in range(1, result["rounds"] + 1):
        tried = [row for row in candidates if row["round"] == number]
        drawn = sorted(
            (row for row in tried if row["score"] is not None),
            key=lambda row: (-row["images"], -row["score"]),
        )
        refused = [row for row in tried if row["rejection"]]
        memory = [row for row in tables["memory"] if row["round"] == number]
        rounds.append(Round(number, drawn[:SHOWN], refused[:3], len(tried), memory))
    return Card(
        result=result,
        images={row["kind"]: row for row in tables["images"]},
        diff=word_diff(result["prompt"], result["optimized_prompt"]),
        errors=list({(e["pattern"], e["explanation"]): e for e in tables["errors"]}.values()),
        checks=_checks(result, tables["scores"], threshold),
        rounds=rounds,
        points=_points(candidates, result["candidate"]),
    )


def _checks(result: Row, scores: Sequence[Row], threshold: float) -> list[Check]:
    purpose = "confirmation" if result["confirmed"] else "search"

    def means(candidate: int) -> list[float]:
        own = [s for s in scores if (s["candidate"], s["purpose"]) == (candidate, purpose)]
        return list(map(fmean, zip(*(s["answers"] for s in own if s["answers"]), strict=True)))

    flips = {(False, True): "fixed", (True, False): "broken"}
    return [
        Check(question["text"], old, new, flips.get((old >= threshold, new >= threshold), ""))
        for question, old, new in zip(
            result["questions"], means(0), means(result["candidate"]), strict=True
        )
    ]


def _points(candidates: Sequence[Row], returned: int) -> list[Row]:
    """The candidates on the first two principal components of their character n-grams."""
    drawn = [row for row in candidates if row["score"] is not None]
    drawn.sort(key=lambda row: (row["candidate"] not in (0, returned), -row["score"]))
    if len(drawn := drawn[:PLOTTED]) < 3:
        return []
    vectorizer = HashingVectorizer(analyzer="char", ngram_range=(2, 4), n_features=2**11)
    vectors = vectorizer.transform([row["text"] for row in drawn]).toarray()
    places = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)[0][:, :2]
    places = (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    clusters = sorted({row["cluster"] for row in drawn if row["cluster"] is not None})
    return [
        row
        | {"x": x, "y": y, "colour": clusters.index(row["cluster"]) % 8 if row["cluster"] else None}
        for row, (x, y) in zip(drawn, places.tolist(), strict=True)
    ]


def _thumbnail(png: bytes) -> str:
    buffer = BytesIO()
    image = Picture(png).open(THUMBNAIL)
    # A tiny image is shown enlarged, where every artefact of compression would show.
    image.save(buffer, "WEBP", quality=80, lossless=max(image.size) <= THUMBNAIL // 2)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
