"""Run the real pipeline on GeckoNum's real images, as people counted them.

    python -m benchmarks.replay images.csv [--seed S] [--held-out -1] [--set KEY=VALUE]

The file is from GeckoNum (Google DeepMind, CC BY 4.0), with the columns generator, prompt and
right. A prompt opens with a digit, and its only rewrite is the same with the number spelled. Each
has about five images. One is held out as the truth, and the run sees the others, over and over.
The last line is JSON.
"""

import argparse
import csv
import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq

import genpilot
from benchmarks.scripted import STAND_INS, Script, field_of
from genpilot.configs.load import parse_values
from genpilot.configs.settings import Settings
from genpilot.ports import ChatRequest

WORDS = ("One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")
DIGITS = re.compile(r"^([1-9]|10) ")
FEWEST = 4  # Images of each wording.
SURE = 0.97

Images = dict[str, list[int]]  # For each wording, whether each of its images is right.


def spelled(text: str) -> str:
    return DIGITS.sub(lambda digits: f"{WORDS[int(digits[1]) - 1]} ", text)


class Replay(Script):
    """The run's seeds for a prompt are consecutive numbers, so they go round its images."""

    def __init__(self, seen: Images) -> None:
        super().__init__(p_yes=self._look, seeded=False, keeps_log=False)
        self._seen = seen

    def _look(self, text: str, seed: int, question: str) -> float:
        images = self._seen[text]
        return SURE if images[seed % len(images)] else 1 - SURE

    def say(self, request: ChatRequest, turn: str, random: Random) -> object:
        if request.role == "question":
            asked = {"id": 1, "kind": "count", "question": "Is the number right?", "parents": []}
            return {"requirements": [asked | {"span": field_of(turn, "Text")}]}
        if request.role in ("refine", "rewrite"):
            return {"text": spelled(field_of(turn, "Text"))}
        return super().say(request, turn, random)


def measure(images: Images, settings: Settings, held_out: int) -> dict[str, float]:
    prompts = [
        text
        for text in images
        if DIGITS.match(text)
        and all(len(images.get(t, ())) >= FEWEST for t in (text, spelled(text)))
    ]
    seen = {text: list(own) for text, own in images.items()}
    truth = {text: own.pop(held_out % len(own)) for text, own in seen.items()}
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table({"prompt": prompts}), catalog := Path(folder, "prompts.parquet"))
        summary = genpilot.run(catalog, f"{folder}/out", settings, open_models=Replay(seen).open)
        rows = pq.read_table(f"{folder}/out/catalog.parquet").to_pylist()
    return {
        "gain": fmean(truth[row["optimized_prompt"]] - truth[row["prompt"]] for row in rows),
        "free": fmean(truth[spelled(prompt)] - truth[prompt] for prompt in prompts),
        "images": summary.spent.cost.images / len(rows),
        "rewritten": summary.audit.rewritten / len(rows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Replay GeckoNum's images through a run.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held-out", type=int, default=-1, help="which image is the truth")
    parser.add_argument("--config", action="append", default=[], help="a preset or a file")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    values = STAND_INS | {"seed": args.seed} | parse_values(args.set)
    settings = genpilot.load_settings(args.config, values)

    by_generator: dict[str, Images] = defaultdict(lambda: defaultdict(list))
    with args.file.open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            by_generator[row["generator"]][row["prompt"]].append(int(row["right"]))
    found = []
    for generator, images in sorted(by_generator.items()):
        found.append(measure(images, settings, args.held_out))
        print(generator, json.dumps({k: round(v, 3) for k, v in found[-1].items()}), flush=True)
    print(json.dumps({key: round(fmean(own[key] for own in found), 4) for key in found[0]}))


if __name__ == "__main__":
    main()
