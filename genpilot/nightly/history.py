"""`history.parquet` and `history.html`: all the nights of a root."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.evaluation.compare import Change
from genpilot.evaluation.figures import open_evaluation
from genpilot.evaluation.official import NAMES
from genpilot.evaluation.tables import EVALUATIONS
from genpilot.io.shards import rows_by_key
from genpilot.io.tables import BOOL, FLOAT, INT, TEXT, Row
from genpilot.nightly.root import LATEST, Night, Root
from genpilot.report.gallery import thumbnail
from genpilot.report.rendering import environment

TABLE, PAGE = "history.parquet", "history.html"
SCHEMA = pa.schema(
    dict.fromkeys(
        ("date", "status", "baseline", "generator", "evaluator", "category", "side"), TEXT
    )
    | {"count": INT}
    | dict.fromkeys(("score", "low", "high", "change", "change_low", "change_high"), FLOAT)
    | {"alarm": BOOL}
)
PICTURED = 4  # The latest night's moved prompts are shown, and those of the latest alarms.
TILE = 160


class Move(NamedTuple):
    """The side of a prompt that moved most, with the baseline's images and the night's."""

    change: Change
    side: str
    images: tuple[list[str], list[str]]


def write_history(root: Root) -> None:
    nights = root.nights()
    rows = [row for night in nights for row in _rows(night)]
    root.folder.replace(TABLE, partial(pq.write_table, pa.Table.from_pylist(rows, SCHEMA)))
    charts: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        charts[row["evaluator"]][row["category"]].append(row)
    shown = [night for night in nights if night.regressions or night is nights[-1]][-PICTURED:]
    page = environment(Path(__file__).parent).get_template("history.html.jinja")
    values = {
        "name": root.folder.name,
        "nights": nights,
        "pinned": None if root.pinned() == LATEST else root.pinned(),
        "charts": charts,
        "evaluators": dict([("judge", "The judge"), *NAMES.items()]),
        "moves": {night.date: _moves(root, night, nights) for night in reversed(shown)},
    }
    root.folder.replace(PAGE, page.render(values).encode())


def _rows(night: Night) -> Iterator[Row]:
    shared = night.model_dump(include={"date", "status", "baseline", "generator"})
    for evaluator, scores in night.scores.items():
        for side in ("original", "optimized")[not scores.paired :]:
            changes = {figure.category: figure for figure in scores.changes.get(side, ())}
            for own in scores.figures:
                first = side == "original"
                low, high = (own.before_span if first else own.after_span) or (None, None)
                row = shared | {"evaluator": evaluator, "category": own.category, "side": side}
                row |= {"count": own.count, "score": own.before if first else own.after}
                row |= {
                    "low": low,
                    "high": high,
                    "alarm": own.category in scores.fallen.get(side, ()),
                }
                if change := changes.get(own.category):
                    row |= {
                        "change": change.gain,
                        "change_low": change.low,
                        "change_high": change.high,
                    }
                yield row


def _moves(root: Root, night: Night, nights: Sequence[Night]) -> list[Move]:
    def side(change: Change) -> str:
        original = abs((change.original_b or 0) - (change.original_a or 0))
        return "original" if original >= abs(change.score_b - change.score_a) else "optimized"

    wanted = {change.key: side(change) for change in night.moved}
    baseline = next((other for other in nights if other.date == night.baseline), None)
    old, new = (_images(root, own, wanted) for own in (baseline, night))
    return [Move(c, wanted[c.key], (old[c.key], new[c.key])) for c in night.moved]


def _images(root: Root, night: Night | None, sides: dict[str, str]) -> dict[str, list[str]]:
    """By a prompt's key. A night whose folder has been deleted has none."""
    images = defaultdict(list)
    if night and sides and root.is_kept(night.date):
        folder = root.folder / f"{night.date}/{EVALUATIONS}/{night.evaluation}"
        with open_evaluation(folder) as database:
            query = "SELECT key, source_key, shard FROM items JOIN results USING (key)"
            found = [row for row in database.sql(query).fetchall() if row[1] in sides]
        prompts = {task: prompt for task, prompt, _ in found}
        for row in rows_by_key(folder, "images", {task: shard for task, _, shard in found}):
            if row["side"] == sides[prompt := prompts[row["key"]]]:
                images[prompt].append(thumbnail(row["image"]["bytes"], TILE))
    return images
