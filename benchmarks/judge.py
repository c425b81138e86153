"""What it costs the demo's judge to answer an image's questions in one request.

    python -m benchmarks.judge [--scenes N] [--set KEY=VALUE]

The scenes are drawn exactly, so each answer is known. Half of the questions are true.
"""

import argparse
import asyncio
import json
from random import Random

from sklearn.metrics import accuracy_score, roc_auc_score

from benchmarks.shapes.world import COLOURS, SHAPES, random_scene, render
from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.agents.meter import Meter
from genpilot.configs.load import load_settings, parse_values
from genpilot.configs.settings import Settings
from genpilot.models.loading import open_models
from genpilot.picture import Picture
from genpilot.search.check import check_models
from genpilot.search.context import together


def questions(figures: tuple, random: Random) -> list[tuple[str, bool]]:
    present = {(figure.colour, figure.shape) for figure in figures}
    absent = sorted({(colour, shape) for colour in COLOURS for shape in SHAPES} - present)
    kinds = [*sorted(present), *random.sample(absent, len(present))]
    asked = [(f"Is there a {' '.join(kind)}?", kind in present) for kind in kinds]
    colours = {colour for colour, _ in present}
    for colour in (min(colours), random.choice(sorted(set(COLOURS) - colours))):
        asked.append((f"Is anything {colour}?", colour in colours))
    return random.sample(asked, len(asked))


async def measure(settings: Settings, scenes: int) -> dict[str, object]:
    random, truth, said = Random(0), [], {"singly": [], "together": []}
    async with open_models(settings) as models:
        await check_models(models, settings)
        agents = Agents(models.agents, settings, Meter({}))
        for _ in range(scenes):
            figures = random_scene(random).figures
            texts, right = zip(*questions(figures, random), strict=True)
            picture = Picture.of(render(figures))
            each = (agents.yes_or_no(roles.ANSWER, picture, question=text) for text in texts)
            said["singly"] += await together(each)
            said["together"] += await agents.survey("judge", picture, texts)
            truth += right
    found = {"questions": len(truth), "the check chooses together": bool(models.surveying)}
    for name, verdicts in said.items():
        chances = [verdict.p_yes for verdict in verdicts]
        accuracy = accuracy_score(truth, [p_yes >= 0.5 for p_yes in chances])
        found[name] = {
            "auc": round(roc_auc_score(truth, chances), 2),
            "accuracy": round(accuracy, 2),
        }
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare the two ways to ask a judge.")
    parser.add_argument("--scenes", type=int, default=24)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    chosen = load_settings(["demo"], {"agent.together": None} | parse_values(args.set))
    print(json.dumps(asyncio.run(measure(chosen.only("judge"), args.scenes))))
