"""Training sets for a prompt rewriter, in TRL's conversational format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from jinja2 import Template

from genpilot.analytics.queries import open_run, records
from genpilot.analytics.similarity import resembling, validation_prompts
from genpilot.configs.load import load_settings
from genpilot.export import sql
from genpilot.io.catalog import open_catalog
from genpilot.io.manifest import Manifest, require_manifest
from genpilot.io.storage import Folder, new_folder, write_file
from genpilot.ports import UsageError

Kind = Literal["sft", "dpo"]

MESSAGES = pa.list_(pa.struct({"role": pa.string(), "content": pa.string()}))
REPLIES = {"sft": ("completion",), "dpo": ("chosen", "rejected")}
CARRIED = {
    "gain": pa.float64(),
    "patterns": pa.list_(pa.string()),
    "generator": pa.string(),
    "source_prompt": pa.string(),
    "decision": pa.string(),
}


@dataclass(frozen=True)
class Recipe:
    keep_share: float = 0.2
    margin: float = 0.1
    validation: float = 0.05
    exclude: Sequence[str] = ()


def export_training_set(folder: Folder, kind: Kind, url: str, recipe: Recipe) -> dict[str, int]:
    """Write the splits and a dataset card into a new folder. Returns each split's size."""
    manifest, target = require_manifest(folder), new_folder(url)
    excluded = [prompt for catalog in recipe.exclude for prompt in _prompts_of(catalog)]
    rivals = ("candidates", "text", "scores", "answers") if kind == "dpo" else ()
    with open_run(folder, "errors", *rivals) as database:
        # Both kinds are split over the same prompts, so one's train never meets the other's test.
        usable = records(database, sql("sft"))
        overruled = records(database, sql("dpo_reviewed"))
        pairs = records(database, sql("dpo"), margin=recipe.margin) if kind == "dpo" else []
    pairs += overruled
    sources = list(dict.fromkeys(row["source_prompt"] for row in usable + overruled))
    barred, held = resembling(sources, excluded), validation_prompts(sources, recipe.validation)
    allowed = [r for r in (pairs if kind == "dpo" else usable) if r["source_prompt"] not in barred]
    rewrites = [row for row in allowed if row.get("completion") != row["source_prompt"]]
    if not rewrites:
        needs = " and a rival on the same seeds that is worse by --margin" * (kind == "dpo")
        raise UsageError(
            f"{folder.url} has no usable example. One needs a reviewer's choice, or a proven gain"
            f"{needs}, for a prompt that is not excluded. The presets paper and rewrite-once "
            "prove nothing."
        )
    wanted = round(len(rewrites) * recipe.keep_share / (1 - recipe.keep_share))
    unchanged = [row for row in allowed if row.get("completion") == row["source_prompt"]][:wanted]

    splits: dict[str, list[dict[str, Any]]] = {"train": [], "validation": []}
    for row in sorted(rewrites + unchanged, key=lambda row: row["key"]):
        splits["validation" if row["source_prompt"] in held else "train"].append(row)
    if not splits["train"]:
        raise UsageError("Every example fell in the validation split. Use --validation 0.")
    sizes = {name: len(rows) for name, rows in splits.items() if rows}
    instruction = str(load_settings(["rewrite-model"]).search.instruction)
    for name in sizes:
        table = _table(kind, splits[name], instruction, manifest)
        write_file(f"{target.url}/{name}.parquet", partial(pq.write_table, table))
    card = Template(Path(__file__).with_name("card.md.jinja").read_text("utf-8"), trim_blocks=True)
    text = card.render(
        kind=kind,
        sizes=sizes,
        rewrites=len(rewrites),
        unchanged=len(unchanged),
        reviewed=sum(bool(row["decision"]) for row in rewrites + unchanged),
        excluded=len(barred),
        recipe=recipe,
        instruction=instruction,
        settings=manifest.settings,
        manifest=json.dumps(manifest.model_dump(), indent=2),
    )
    write_file(f"{target.url}/README.md", f"{text}\n".encode())
    return sizes


def _prompts_of(url: str) -> list[str]:
    catalog = open_catalog(url)
    return [prompt for batch in catalog.batches() for prompt in catalog.prompts(batch) if prompt]


def _table(
    kind: Kind, rows: list[dict[str, Any]], instruction: str, manifest: Manifest
) -> pa.Table:
    def said(role: str, content: str) -> list[dict[str, str]]:
        return [{"role": role, "content": content}]

    examples = [
        {
            **row,
            "prompt": said("user", instruction.replace("{prompt}", row["source_prompt"])),
            **{reply: said("assistant", row[reply]) for reply in REPLIES[kind]},
            "generator": manifest.settings["generator"]["model"],
        }
        for row in rows
    ]
    schema = pa.schema(dict.fromkeys(("prompt", *REPLIES[kind]), MESSAGES) | CARRIED)
    return pa.Table.from_pylist(examples, schema)
