"""Run the real pipeline on what the small models were recorded to write, see and draw.

    python -m benchmarks.shapes.replay [--held-out] [--runs N] [--set KEY=VALUE]

It takes seconds where `benchmarks.quality` takes an hour, so try a change to the decisions here
first. A repair is any of the prompt's recorded ones, whatever its tactic; a text's images come
round again after six; and a caption finds nothing. The last line is JSON.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import genpilot
from benchmarks.quality import HARM, UNSEEN_SEEDS
from benchmarks.scripted import STAND_INS, Script, field_of, painted
from benchmarks.shapes.record import recording_of
from genpilot.configs.load import parse_values
from genpilot.configs.settings import SEATS, Settings
from genpilot.picture import Picture
from genpilot.ports import ChatRequest, Models, Sample
from genpilot.records import Question

Row = dict[str, Any]
QUOTED = r'"(?:[^"\\]|\\.)*"'
# The demo's settings for the search, on our own templates, from which a request is easily read.
VALUES = STAND_INS | {"search.only_tactics": ["plain caption"], "search.memory": False}


class Replay(Script):
    def __init__(self, rows: Sequence[Row]) -> None:
        super().__init__(keeps_log=False)
        self._rows = {row["prompt"]: row for row in rows}

    def models(self) -> Models:
        return Models(self, dict.fromkeys(SEATS, self), judge=self)

    async def answer(self, picture: Picture, questions: Sequence[Question]) -> list[float | None]:
        text, seed = painted(picture)
        images = self._rows[questions[0].span]["texts"][text]["answers"]
        return list(images[seed % len(images)])

    def sample(self, request: ChatRequest, index: int) -> Sample:
        if request.role != "term":
            return super().sample(request, index)
        prompt, term = map(json.loads, re.findall(QUOTED, request.turns[-1]))
        return Sample("yes" if self._rows[prompt]["keep"][term] >= 0.5 else "no")

    def say(self, request: ChatRequest, turn: str, random: Random) -> object:
        match request.role:
            case "decompose":
                return {"openings": [], "keep": list(self._rows[field_of(turn, "Prompt")]["keep"])}
            case "question":
                # Each span is the whole prompt, by which the judge finds its record.
                asked = enumerate(self._rows[prompt := field_of(turn, "Text")]["questions"])
                return {
                    "requirements": [
                        {"id": place, "span": prompt, "question": own["text"]}
                        | {"kind": own["kind"], "parents": own["parents"]}
                        for place, own in asked
                    ]
                }
            case "rewrite":
                return {"text": self._rows[field_of(turn, "Text")]["rewrite"]}
            case "refine":
                field = "What the user wrote" if "\nWhat the user wrote" in turn else "Text"
                return {"text": random.choice(self._rows[field_of(turn, field)]["repairs"])}
        return super().say(request, turn, random)


def measure(rows: Sequence[Row], settings: Settings) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        prompts, catalog = [row["prompt"] for row in rows], Path(folder, "prompts.parquet")
        pq.write_table(pa.table({"prompt": prompts}), catalog)
        summary = genpilot.run(catalog, f"{folder}/out", settings, open_models=Replay(rows).open)
        ours = pq.read_table(f"{folder}/out/catalog.parquet")["optimized_prompt"].to_pylist()
    arms = {"original": prompts, "free": [row["rewrite"] for row in rows], "ours": ours}
    right = {
        name: [row["texts"][text]["right"] for row, text in zip(rows, texts, strict=True)]
        for name, texts in arms.items()
    }
    pairs = zip(right["original"], right["ours"], strict=True)
    return {name: fmean(own) / UNSEEN_SEEDS for name, own in right.items()} | {
        "harmed": fmean(new <= old - HARM for old, new in pairs),
        "images": summary.spent.cost.images / len(rows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Replay the small models through a run.")
    parser.add_argument("--held-out", action="store_true", help="not the tuning prompts")
    parser.add_argument("--runs", type=int, default=5, help="each with a seed of its own")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    rows = list(map(json.loads, recording_of(args.held_out).read_text().splitlines()))
    search = genpilot.load_settings(["demo"]).search.model_dump(exclude_defaults=True)
    found = []
    for seed in range(args.runs):
        values = {"search": search, "seed": seed} | VALUES | parse_values(args.set)
        found.append(measure(rows, genpilot.load_settings(values=values)))
        print(json.dumps({key: round(value, 3) for key, value in found[-1].items()}), flush=True)
    print(json.dumps({key: round(fmean(own[key] for own in found), 4) for key in found[0]}))


if __name__ == "__main__":
    main()
