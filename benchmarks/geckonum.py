"""Does the playbook's estimator find, in real images, what spelling a number does?

    python -m benchmarks.geckonum images.csv

The file has GeckoNum's images, whose objects people counted (Google DeepMind, CC BY 4.0), in the
columns generator, request, prompt and right. A prompt with a digit is an original, and the same
prompt with the number in words is its rewrite.
"""

import argparse
import csv
import re
from collections import Counter, defaultdict
from pathlib import Path

from genpilot.configs.playbook import KINDS, Playbook
from genpilot.configs.settings import SearchSettings
from genpilot.records import Lesson, Tally
from genpilot.search.playbook.fit import fit
from genpilot.search.playbook.model import LEVELS, level
from genpilot.search.playbook.start import starting_playbook

TACTIC = "spell the number"
PEOPLE = {"separation": 8, "offset": 4, "slope": 0.01}
WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def lessons_of(levels: dict[str, Counter[int]]) -> list[Lesson]:
    def tally(tactic: str | None, prompt: str) -> Tally:
        return Tally(tactic, tuple(levels[prompt][place] for place in range(LEVELS)))

    spelled = {p: re.sub(r"\b(10|\d)\b", lambda digits: WORDS[int(digits[0])], p) for p in levels}
    return [
        Lesson(kind="count", tallies=(tally(None, prompt), tally(TACTIC, rewrite)))
        for prompt, rewrite in spelled.items()
        if rewrite != prompt and rewrite in levels
    ]


def starts() -> dict[str, Playbook]:
    default = starting_playbook(SearchSettings())
    chapter = default.kinds["count"]
    told = chapter.model_copy(update={"traits": chapter.traits.model_copy(update=PEOPLE)})
    return {
        "from the default start": default,
        "told that the judge seldom errs": Playbook(kinds=dict.fromkeys(KINDS, told)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit the playbook to GeckoNum's counts.")
    parser.add_argument("file", type=Path)
    by_generator: dict[str, dict[str, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    with parser.parse_args().file.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            by_generator[row["generator"]][row["prompt"].lower()][level(int(row["right"]))] += 1
    for generator, levels in sorted(by_generator.items()):
        lessons = lessons_of(levels)
        print(f"{generator}, {len(lessons)} pairs")
        for name, start in starts().items():
            effect = fit(start, lessons).kinds["count"].effect(TACTIC)
            print("  {:+.2f} ({:+.2f} to {:+.2f}) {}".format(effect.mean, *effect.interval, name))


if __name__ == "__main__":
    main()
