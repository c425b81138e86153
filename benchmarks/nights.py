"""How often `nightly` raises an alarm, and the hard subset's interval holds. On simulated models.

    python -m benchmarks.nights [--world NAME] [--pairs N] [--seed S] [--wear NIGHTS]

One real search gives the rewrites. Each pair's answers are then drawn straight from the world, with
no luck shared between its nights, and go through the real comparison.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.optimize import brentq
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

import genpilot
from benchmarks.scripted import sentences
from benchmarks.simulated import MODELS
from benchmarks.world import Laws, Truth, World
from genpilot.evaluation.compare import contrast
from genpilot.evaluation.records import OVERALL, SEEDS
from genpilot.evaluation.statistics import figures

SIZES = {"single_object": 80, "two_object": 99, "counting": 80, "colors": 94, "position": 100}
TAGS = [tag for tag, size in (SIZES | {"color_attr": 100}).items() for _ in range(size)]


def yes_chances(truth: Truth, texts: list[str]) -> np.ndarray:
    """For each text and question, the chance that the judge says yes to an image."""
    laws, questions = truth.laws, range(truth.laws.questions)
    right = np.array([truth.chances(text) for text in texts])
    bias = np.array(
        [[truth.bias("judge", sentences(t)[q // 3], q) for q in questions] for t in texts]
    )
    low, high = (ndtr((bias + s * laws.separation) / laws.image_noise) for s in (-0.5, 0.5))
    return low + right * (high - low)


def marks(scores: list[np.ndarray], places: np.ndarray, tagged: bool) -> pa.Table:
    rows = [
        {"place": place, "key": str(place), "category": category}
        | {"before": scores[0][place], "after": scores[1][place]}
        for place in places.tolist()
        for category in (OVERALL, TAGS[place])[: 1 + tagged]
    ]
    alike = {"prompt": "", "text": "", "weight": 1, "scored": True, "paired": True}
    return pa.Table.from_pylist([row | alike for row in rows])


def alarms(truth: Truth, sides: list[list[str]], pairs: int) -> dict[str, float]:
    """A fall is in the originals' score: as the judge gives it, or in truly right images."""
    random, changed = np.random.default_rng(truth.seed), np.not_equal(*sides)

    def weaker(by: float) -> Truth:
        return replace(truth, laws=truth.laws.model_copy(update={"mean": truth.laws.mean - by}))

    def night(chances: list[np.ndarray]) -> pa.Table:
        before, after = (random.binomial(SEEDS, own) / SEEDS for own in chances)
        return marks([before, np.where(changed, after, before)], np.arange(len(TAGS)), True)

    levels = {
        "judged": lambda by: yes_chances(weaker(by), sides[0]).prod(1).mean(),
        "true": lambda by: fmean(np.prod(weaker(by).chances(text)) for text in sides[0]),
    }
    falls = {"false_alarms": 0.0} | {
        f"caught_{name}": brentq(lambda by, f=level: f(0) - f(by) - 0.05, 0, 3, xtol=0.003)
        for name, level in levels.items()
    }
    found = {}
    for name, by in falls.items():
        old, new = ([yes_chances(t, side).prod(1) for side in sides] for t in (truth, weaker(by)))
        found[name] = fmean(
            bool(contrast(night(old), night(new), "geneval").alarms) for _ in range(pairs)
        )
    return found


def hard_subset(truth: Truth, sides: list[list[str]], repeats: int) -> dict[str, float]:
    """How often the interval holds the subset's gain, as the judge would see it on all seeds."""
    random, changed = np.random.default_rng(truth.seed), np.not_equal(*sides)
    chances = [yes_chances(truth, side) for side in sides]
    gains, held = (chances[1] - chances[0]).mean(1), {"covers": [], "covers_on_shared_seeds": []}
    for _ in range(repeats):
        own, before, after = (random.binomial(SEEDS, chances[n]).mean(1) / SEEDS for n in (0, 0, 1))
        for name, chooser in zip(held, (own, before), strict=True):
            places = np.flatnonzero(chooser < 0.81)
            table = marks([before, np.where(changed, after, before)], places, False)
            (figure,) = figures(table, "dpg")
            held[name].append(figure.low <= 100 * gains[places].mean() <= figure.high)
    return {name: fmean(own) for name, own in held.items()}


@dataclass(frozen=True)
class Checkpoint(Truth):
    """As good as any other, with luck of its own."""

    night: int = 0

    def signal(self, judge: str, text: str, seed: int, question: int) -> float:
        return super().signal(judge, text, hash((self.night, seed)), question)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the nightly alarms in a simulated world.")
    parser.add_argument("--world", default="helpful")
    parser.add_argument("--config", action="append", default=[], help="for the search")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--wear", type=int, default=0, help="also run so many whole nights")
    args = parser.parse_args()
    truth = Truth(Laws.read(args.world), args.seed, len(TAGS))
    prompts = list(map(truth.prompt, range(len(TAGS))))
    settings = genpilot.load_settings(args.config, MODELS | {"seed": args.seed})
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        pq.write_table(pa.table({"prompt": prompts}), catalog := Path(folder, "prompts.parquet"))
        for number in range(1 + args.wear):
            date, world = f"2027-01-{number + 1:02}", World(Checkpoint(**vars(truth), night=number))
            night = genpilot.run_night(
                catalog, f"{folder}/root", settings, date=date, open_models=world.open
            )
            texts = pq.read_table(f"{folder}/root/{date}/_catalog.parquet")["rewrite"].to_pylist()
            usages = Path(folder, "root", date).glob("**/results/*.parquet")
            roles = (
                role
                for path in usages
                for row in pq.read_table(path)["usage"].to_pylist()
                for role in row
            )
            found = {"night": number + 1, "status": night.status, "again": night.searched_again}
            found["images"] = round(sum(role["images"] for role in roles) / len(prompts), 1)
            found["true_gain"] = round(
                fmean(map(truth.value, texts)) - fmean(map(truth.value, prompts)), 4
            )
            print(json.dumps(found), flush=True)
        sides = [prompts, texts]
        print(json.dumps(alarms(truth, sides, args.pairs) | hard_subset(truth, sides, args.pairs)))


if __name__ == "__main__":
    main()
