"""Evaluated images, laid out as GenEval's and DPG-Bench's official evaluators read them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import pyarrow.compute as pc
from PIL import Image

from genpilot.analytics.queries import open_run, records
from genpilot.evaluation.figures import open_evaluation
from genpilot.evaluation.records import SEEDS
from genpilot.evaluation.tables import find_evaluation, manifest_of
from genpilot.export import sql
from genpilot.io.shards import committed, read_table
from genpilot.io.storage import Folder, new_folder, write_file
from genpilot.picture import Picture
from genpilot.ports import UsageError

Item = dict[str, Any]

SIDE_FILE = ("item", "prompt", "optimized_prompt", "status")


def export_images(
    run: Folder,
    evaluation: str | None,
    kind: Literal["geneval", "dpg"],
    url: str,
    original: bool = False,
    allow_incomplete: bool = False,
) -> tuple[int, int]:
    """Returns how many prompts were written, and how many of the catalog's are missing."""
    folder, target = find_evaluation(run, evaluation), new_folder(url)
    if manifest_of(folder).settings.sample and not allow_incomplete:
        raise UsageError("This evaluation is of a sample. Add --allow-incomplete to export it.")
    side = "original" if original else "optimized"
    with open_evaluation(folder) as database:
        items = records(database, sql("exported_items"), side=side)
    with open_run(run) as database:
        ((beyond_limit,),) = database.sql(sql("beyond_limit")).fetchall()
        shipped = dict(database.sql("SELECT key, optimized_prompt FROM shipped").fetchall())

    def is_current(item: Item) -> bool:
        """A reviewer may have chosen another text since."""
        return original or shipped.get(item["source_key"]) in (None, item["optimized_prompt"])

    complete = [item for item in items if item["images"] == SEEDS and is_current(item)]
    if (missing := len(items) - len(complete) + beyond_limit) and not allow_incomplete:
        raise UsageError(
            f"{missing:,} prompts lack {SEEDS} images of their text, and the evaluator "
            "would leave them out of its score without a word. Finish 'genpilot run' and "
            "'genpilot evaluate', with questions for every prompt, or add --allow-incomplete."
        )
    _check_names(kind, complete)

    by_key = defaultdict(list)
    for item in complete:
        by_key[item["key"]].append(item)
    for key, pictures in _pictures(folder, side):
        for item in by_key[key]:
            (_write_geneval if kind == "geneval" else _write_dpg)(target.url, item, pictures)
    # Beside the folder, since DPG-Bench's evaluator takes every file in it for an image.
    lines = (json.dumps({name: item[name] for name in SIDE_FILE}) + "\n" for item in complete)
    write_file(f"{target.url}.rewrites.jsonl", "".join(lines).encode())
    return len(complete), missing


def _check_names(kind: str, items: list[Item]) -> None:
    if kind == "geneval" and not all("tag" in json.loads(item["metadata"]) for item in items):
        raise UsageError("This evaluation is not of a GenEval catalog, with tag and include.")
    seen = set()
    for name in (item["item"] for item in items if kind == "dpg"):
        if name in seen or not re.fullmatch(r"\w[\w .-]*", name):
            raise UsageError(f"The id {name!r} repeats, or cannot be the name of a file.")
        seen.add(name)


def _pictures(folder: Folder, side: str) -> Iterator[tuple[str, list[Picture]]]:
    """Each key's pictures in order of their seeds, a shard at a time."""
    for shard in committed(folder):
        table = read_table(folder, "images", shard).filter(pc.field("side") == side)
        pictures = defaultdict(list)
        for row in sorted(table.to_pylist(), key=lambda row: row["index"]):
            pictures[row["key"]].append(Picture(row["image"]["bytes"]))
        yield from pictures.items()


def _write_geneval(url: str, item: Item, pictures: list[Picture]) -> None:
    folder = f"{url}/{item['source_row']:05}"
    for index, picture in enumerate(pictures):
        write_file(f"{folder}/samples/{index:05}.png", picture.png)
    write_file(f"{folder}/metadata.jsonl", json.dumps(json.loads(item["metadata"])).encode())


def _write_dpg(url: str, item: Item, pictures: list[Picture]) -> None:
    tiles = [picture.open() for picture in pictures]
    side = tiles[0].width
    if any(tile.size != (side, side) for tile in tiles):
        raise UsageError("DPG-Bench's evaluator needs square images, and these are not.")
    grid = Image.new("RGB", (2 * side, 2 * side))
    for index, tile in enumerate(tiles):
        grid.paste(tile, (index % 2 * side, index // 2 * side))
    write_file(f"{url}/{item['item']}.png", partial(grid.save, format="PNG"))
