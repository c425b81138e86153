"""The paper's own analyses (appendices D and E, and table 7), on a sample, in this process."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa

from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.agents.meter import Meter
from genpilot.analytics.queries import open_run, records, sql
from genpilot.analytics.speech import speech_shift
from genpilot.configs.settings import Settings
from genpilot.io.shards import rows_by_key
from genpilot.io.storage import Folder
from genpilot.io.tables import Row
from genpilot.models.loading import open_named
from genpilot.models.preflight import find_revisions
from genpilot.picture import Picture
from genpilot.pipeline.aggregate import write_stats
from genpilot.pipeline.prepare import settings_of
from genpilot.ports import UsageError
from genpilot.search.context import together


def analyze(
    output: str | Path,
    configs: Sequence[str | Path],
    values: Mapping[str, Any],
    limit: int,
    embedding_model: str,
) -> dict[str, pa.Table]:
    """Write the three tables into `stats/`, and return them by name."""
    run = Folder(output)
    settings = settings_of(run, configs, values)
    find_revisions({"agent": settings.agent})
    with open_run(run, "errors", "explanation", "findings") as database:
        drawn = {row["key"]: row for row in records(database, sql("analysis_sample"), limit=limit)}
    images = rows_by_key(run, "images", {key: row["shard"] for key, row in drawn.items()})
    sample = [drawn[image["key"]] | image for image in images if image["kind"] == "before"]
    if not sample:
        raise UsageError(f"{run.url} has no prompt with errors, so there is nothing to analyze.")
    texts = {side: [row[side] for row in sample] for side in ("prompt", "optimized_prompt")}
    tables = {"speech_shift": speech_shift(*texts.values())}
    similarity = _similarity(embedding_model)
    references, grades = asyncio.run(_ask(settings, sample))
    counted = {"prompts": len(sample), "agent": settings.agent.model}
    tables["reference_similarity"] = pa.Table.from_pylist(
        [
            {
                "text": side,
                "mean_similarity": similarity(own, references),
                **counted,
            }
            for side, own in texts.items()
        ]
    )
    tables["branch_ratings"] = pa.Table.from_pylist(
        [
            {"branch": branch, "mean_rating": fmean(given), **counted}
            for branch, given in grades.items()
        ]
    )
    for name, table in tables.items():
        write_stats(run, name, table)
    return tables


def _similarity(model: str) -> Callable[[list[str], list[str]], float]:
    """The mean cosine of each text with the other in the same place."""
    try:
        from sentence_transformers import SentenceTransformer

        encode = partial(SentenceTransformer(model).encode, normalize_embeddings=True)
    except ImportError:
        raise UsageError("'genpilot analyze' needs genpilot[analysis].") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"The embedding model {model} cannot be loaded: {error}") from None
    return lambda texts, others: float((encode(texts) * encode(others)).sum(1).mean())


async def _ask(settings: Settings, sample: list[Row]) -> tuple[list[str], dict[str, list[int]]]:
    """A detailed reference description of each prompt, and a grade for each branch's errors."""
    async with open_named(settings, ["agent"]) as opened:
        agents = Agents({"agent": opened["agent"]}, settings, Meter({}))

        async def grade(row: Row, branch: str) -> int:
            found = [f["explanation"] for f in row["findings"] if f["branch"] == branch]
            errors = row["errors"] if branch == "integrated" else list(dict.fromkeys(found))
            picture = Picture(row["image"]["bytes"])
            reply = await agents.ask(roles.GRADE, picture, prompt=row["prompt"], errors=errors)
            return reply.rating

        references = await together(agents.ask(roles.ELABORATE, prompt=r["prompt"]) for r in sample)
        branches = ("questions", "caption", "integrated")
        grades = await together(together([grade(row, b) for row in sample]) for b in branches)
        return references, dict(zip(branches, grades, strict=True))
