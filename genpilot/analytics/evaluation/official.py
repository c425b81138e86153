"""Table 2 from the output of GenEval's official evaluator."""

import re
from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from genpilot.analytics.evaluation.figures import Figure, figures
from genpilot.analytics.evaluation.items import benchmark_of, sources
from genpilot.configs.settings import EVALUATION_SEEDS
from genpilot.io.catalog import open_catalog
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.records import OVERALL

FILENAME = re.compile(r"(\d+)[/\\]samples[/\\]([^/\\]+)$")


@dataclass(frozen=True)
class Official:
    """`missing` images count as wrong, where the official summary would leave them out."""

    figures: list[Figure]
    missing: int


def official_figures(run: Folder, optimized: str, original: str | None) -> Official:
    """Without the originals' results, both sides of each figure are the rewrites'."""
    if benchmark_of(run, None) != "geneval":
        raise UsageError(f"{run.url} was not run on a GenEval catalog.")
    rows = {source.row: source for source in sources(run)}
    prompts = {row: source.prompt for row, source in rows.items()}
    files = {url: _verdicts(url, prompts) for url in (original or optimized, optimized)}

    def rate(url: str, row: int) -> float:
        verdicts = files[url][row]
        return sum(verdicts.values()) / max(EVALUATION_SEEDS, len(verdicts))

    marks = [
        {
            "place": row,
            "category": category,
            "weight": 1,
            "before": rate(original or optimized, row),
            "after": rate(optimized, row),
        }
        for row, source in rows.items()
        for category in (OVERALL, source.columns["tag"])
    ]
    missing = sum(max(0, EVALUATION_SEEDS - len(f[row])) for f in files.values() for row in rows)
    return Official(figures(pa.Table.from_pylist(marks), "geneval"), missing)


def _verdicts(url: str, prompts: dict[int, str]) -> dict[int, dict[str, bool]]:
    verdicts: dict[int, dict[str, bool]] = defaultdict(dict)
    for batch in open_catalog(url).batches():
        for line in batch.to_pylist():
            place = FILENAME.search(str(line.get("filename")))
            if not place or not isinstance(line.get("correct"), bool):
                raise UsageError(f"{url} is not GenEval's output, with filename and correct.")
            if prompts.get(int(place[1])) != line["prompt"]:
                raise UsageError(f"{url} is from another catalog: folder {place[1]} differs.")
            verdicts[int(place[1])][place[2]] = line["correct"]
    return verdicts
