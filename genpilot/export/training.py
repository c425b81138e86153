"""Training sets for a prompt rewriter, in TRL's conversational format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from jinja2 import Template

from genpilot.analytics.similarity import resembling, validation_prompts
from genpilot.configs.load import suggest
from genpilot.configs.rewriter import INSTRUCTION, NAMING, Trained
from genpilot.export.examples import Example, length_accuracy, pairs_of, read_examples
from genpilot.io.catalog import open_catalog
from genpilot.io.manifest import require_manifest
from genpilot.io.storage import Folder, new_folder, write_file
from genpilot.io.tables import FLOAT, TEXT, Row
from genpilot.ports import UsageError

Kind = Literal["sft", "dpo", "prompts"]

MESSAGES = pa.list_(pa.struct({"role": TEXT, "content": TEXT}))
CARRIED = {"patterns": pa.list_(TEXT), "generator": TEXT, "source_prompt": TEXT, "decision": TEXT}
COLUMNS = {
    "sft": {"prompt": MESSAGES, "completion": MESSAGES, "gain": FLOAT},
    "dpo": {"prompt": MESSAGES, "chosen": MESSAGES, "rejected": MESSAGES, "gain": FLOAT},
    "prompts": {"prompt": MESSAGES, "questions": pa.list_(TEXT)},
}
NEEDS = {
    "sft": "a reviewer's choice, or a proven gain",
    "dpo": "a reviewer's choice, or a proven gain over a rival that was drawn, by --margin",
    "prompts": "a prompt that was searched",
}


@dataclass(frozen=True)
class Recipe:
    """`sure` is the least `p_better`. With a `generator`, only its runs are used."""

    keep_share: float = 0.2
    margin: float = 0.1
    validation: float = 0.05
    exclude: Sequence[str] = ()
    sure: float = 0.8
    generator: str | None = None


class TrainingSet(NamedTuple):
    splits: dict[str, pa.Table]
    asked: Trained
    card: str


def export_training_set(
    runs: Sequence[Folder], kind: Kind, url: str, recipe: Recipe
) -> dict[str, int]:
    """Write the splits and a dataset card into a new folder. Returns each split's size."""
    target, found = new_folder(url), training_set(runs, kind, recipe)
    for name, table in found.splits.items():
        write_file(f"{target.url}/{name}.parquet", partial(pq.write_table, table))
    write_file(f"{target.url}/README.md", found.card.encode())
    return {name: len(table) for name, table in found.splits.items()}


def training_set(runs: Sequence[Folder], kind: Kind, recipe: Recipe) -> TrainingSet:
    excluded = [prompt for catalog in recipe.exclude for prompt in _prompts_of(catalog)]
    examples = read_examples(runs, recipe.sure, recipe.margin if kind == "dpo" else None)
    # Every kind is split over the same prompts, so one's train never meets another's test.
    sources = list(dict.fromkeys(example.source_prompt for example in examples))
    barred, held = resembling(sources, excluded), validation_prompts(sources, recipe.validation)
    examples = [e for e in _of(recipe.generator, examples) if e.source_prompt not in barred]
    generators = tuple(sorted({example.generator for example in examples}))
    asked = Trained(instruction=NAMING if generators[1:] else INSTRUCTION, generators=generators)
    rows, facts = BUILDERS[kind](examples, recipe)
    if not rows:
        raise UsageError(
            f"There is no usable example in {', '.join(run.url for run in runs)}. One needs "
            f"{NEEDS[kind]}, and no --exclude. The presets paper and rewrite-once prove nothing."
        )
    splits: dict[str, list[Row]] = {"train": [], "validation": []}
    for row in sorted(rows, key=lambda row: (row["key"], row["generator"])):
        splits["validation" if row["source_prompt"] in held else "train"].append(row)
    if not splits["train"]:
        raise UsageError("Every example fell in the validation split. Use --validation 0.")
    tables = {name: _table(kind, own, asked) for name, own in splits.items() if own}
    card = Template(Path(__file__).with_name("card.md.jinja").read_text("utf-8"), trim_blocks=True)
    manifests = [require_manifest(run) for run in runs]
    text = card.render(
        kind=kind,
        sizes={name: len(table) for name, table in tables.items()},
        facts=facts | {"source prompts left out by `--exclude`": len(barred)},
        reviewed=sum(bool(row["decision"]) for row in rows),
        recipe=recipe,
        asked=asked,
        runs=[manifest.settings for manifest in manifests],
        manifests=json.dumps([manifest.model_dump() for manifest in manifests], indent=2),
    )
    return TrainingSet(tables, asked, f"{text}\n")


def _of(generator: str | None, examples: list[Example]) -> list[Example]:
    known = sorted({example.generator for example in examples})
    if generator and generator not in known:
        raise UsageError(
            f"No run has the generator {generator}.{suggest(generator, known)} "
            f"They have: {', '.join(known)}."
        )
    return [example for example in examples if generator in (None, example.generator)]


def _sft(examples: list[Example], recipe: Recipe) -> tuple[list[Row], dict[str, Any]]:
    sure = [example for example in examples if example.sure is not None]
    rewrites = [vars(example) for example in sure if not example.unchanged]
    wanted = round(len(rewrites) * recipe.keep_share / (1 - recipe.keep_share))
    alone = [vars(example) | {"gain": 0} for example in sure if example.unchanged][:wanted]
    facts = {"with a rewrite": len(rewrites), "with a good prompt, repeated unchanged": len(alone)}
    return rewrites + alone, facts


def _dpo(examples: list[Example], _: Recipe) -> tuple[list[Row], dict[str, Any]]:
    pairs = pairs_of(examples)
    rows = [
        vars(pair.example)
        | {"chosen": pair.example.completion, "rejected": pair.rejected, "gain": pair.gain}
        for pair in pairs
    ]
    return rows, {
        "in which the untouched prompt wins": sum(pair.example.unchanged for pair in pairs),
        "whose winner length alone predicts": pairs and f"{length_accuracy(pairs):.0%}",
    }


def _prompts(examples: list[Example], _: Recipe) -> tuple[list[Row], dict[str, Any]]:
    return [vars(example) for example in examples if example.questions], {}


BUILDERS = {"sft": _sft, "dpo": _dpo, "prompts": _prompts}


def _prompts_of(url: str) -> list[str]:
    catalog = open_catalog(url)
    return [prompt for batch in catalog.batches() for prompt in catalog.prompts(batch) if prompt]


def _table(kind: Kind, rows: list[Row], asked: Trained) -> pa.Table:
    def conversation(row: Row) -> Row:
        instruction = asked.instruction.replace("{generator}", row["generator"])
        turns = {
            name: ("assistant", row.get(name)) for name in ("completion", "chosen", "rejected")
        }
        turns["prompt"] = "user", instruction.replace("{prompt}", row["source_prompt"])
        return row | {
            name: [{"role": role, "content": text}] for name, (role, text) in turns.items()
        }

    return pa.Table.from_pylist(list(map(conversation, rows)), pa.schema(COLUMNS[kind] | CARRIED))
