"""`official/`: the verdicts of GenEval's and DPG-Bench's own evaluators, as marks like ours."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.evaluation.figures import read_marks
from genpilot.evaluation.items import benchmark_of, sources
from genpilot.evaluation.records import OVERALL, SEEDS
from genpilot.evaluation.statistics import Figure, figures
from genpilot.evaluation.tables import evaluation_ids, find_evaluation
from genpilot.io.catalog import open_catalog
from genpilot.io.snapshot import their_columns
from genpilot.io.storage import Folder
from genpilot.ports import UsageError

Evaluator = Literal["geneval", "dpg"]
Verdicts = dict[str, dict[str, float]]  # By item, and then by image.

OFFICIAL = "official"
NAMES: dict[Evaluator, str] = {"geneval": "GenEval's evaluator", "dpg": "DPG-Bench's evaluator"}
GENEVAL_IMAGE = re.compile(r"(\d+)[/\\]samples[/\\]([^/\\]+)$")
DPG_LINE = re.compile(r"([^/\\\n]+)\.png((?:, [\d.e-]+)+), [\d.e-]+$", re.MULTILINE)


@dataclass(frozen=True)
class Official:
    """`missing` images count as wrong, where the official summary would leave them out."""

    figures: list[Figure]
    missing: int


def store_official(
    run: Folder,
    evaluator: Evaluator,
    optimized: str,
    original: str | None,
    evaluation: str | None = None,
) -> Official:
    """Without the originals' results, both sides of each figure are the rewrites'."""
    items = list(_geneval_items(run) if evaluator == "geneval" else _dpg_items(run, evaluation))
    named = evaluation or len(evaluation_ids(run)) == 1
    drawn_by = find_evaluation(run, evaluation).name if named else None
    prompts = {item["item"]: item["prompt"] for item in items}
    files = {url: READERS[evaluator](url, prompts) for url in (original or optimized, optimized)}

    def rate(url: str, item: str) -> float:
        verdicts = files[url][item]
        return sum(verdicts.values()) / max(SEEDS, len(verdicts))

    marks = pa.Table.from_pylist(
        [
            item
            | {
                "evaluation": drawn_by,
                "weight": 1,
                "paired": bool(original),
                "before": rate(original or optimized, item["item"]),
                "after": rate(optimized, item["item"]),
                "scored": all(file[item["item"]] for file in files.values()),
            }
            for item in items
        ]
    )
    run.replace(f"{OFFICIAL}/{evaluator}.parquet", partial(pq.write_table, marks))
    missing = sum(max(0, SEEDS - len(file[item])) for file in files.values() for item in prompts)
    return Official(figures(marks, evaluator), missing)


def official_marks(run: Folder, evaluation: str) -> dict[Evaluator, pa.Table]:
    """Those of this evaluation's images. `before` is a copy of `after` unless they are `paired`."""
    paths = {name: f"{OFFICIAL}/{name}.parquet" for name in NAMES}
    stored = {
        n: pq.read_table(pa.BufferReader(run.read(p))) for n, p in paths.items() if run.exists(p)
    }
    fitting = None, evaluation
    return {n: own for n, own in stored.items() if own["evaluation"][0].as_py() in fitting}


def _geneval_items(run: Folder) -> Iterator[dict[str, Any]]:
    if benchmark_of(their_columns(run)[0], None) != "geneval":
        raise UsageError(f"{run.url} was not run on a GenEval catalog.")
    for source in sources(run):
        item = {"place": source.row, "item": f"{source.row:05}", "key": source.key}
        item |= {"prompt": source.prompt, "text": source.optimized_prompt}
        yield from (item | {"category": category} for category in (OVERALL, source.columns["tag"]))


def _dpg_items(run: Folder, evaluation: str | None) -> Iterator[dict[str, Any]]:
    """Its file has no categories for each prompt."""
    marks = read_marks(find_evaluation(run, evaluation)).to_pylist()
    return (mark for mark in marks if mark["category"] == OVERALL)


def _read_geneval(url: str, prompts: Mapping[str, str]) -> Verdicts:
    verdicts: Verdicts = defaultdict(dict)
    for batch in open_catalog(url).batches():
        for line in batch.to_pylist():
            place = GENEVAL_IMAGE.search(str(line.get("filename")))
            if not place or not isinstance(line.get("correct"), bool):
                raise UsageError(f"{url} is not GenEval's output, with filename and correct.")
            if prompts.get(item := f"{int(place[1]):05}") != line["prompt"]:
                raise UsageError(f"{url} is from another catalog: folder {place[1]} differs.")
            verdicts[item][place[2]] = line["correct"]
    return verdicts


def _read_dpg(url: str, prompts: Mapping[str, str]) -> Verdicts:
    """A line has a grid's path, the score of each tile, and their mean."""
    try:
        with fsspec.open(url, "rt", encoding="utf-8-sig") as file:
            lines = DPG_LINE.findall(file.read())
    except (OSError, ValueError) as error:
        raise UsageError(f"{url} cannot be read: {error}.") from None
    if not lines:
        raise UsageError(f"{url} is not DPG-Bench's results.txt, with a line for each image.")
    if strangers := sorted({item for item, _ in lines}.difference(prompts)):
        raise UsageError(f"{url} is from another catalog: it has {strangers[0]}.png.")
    scores = {item: map(float, tiles.split(", ")[1:]) for item, tiles in lines}
    return defaultdict(
        dict, {i: {str(n): s for n, s in enumerate(own)} for i, own in scores.items()}
    )


READERS: dict[Evaluator, Callable[[str, Mapping[str, str]], Verdicts]] = {
    "geneval": _read_geneval,
    "dpg": _read_dpg,
}
