"""All the simulated runs of `docs/benchmarks.md`.

    python -m benchmarks.survey [--only TEXT]

Each run's figures are kept in --work, so the same command goes on after an interruption.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.simulated import measure

SEED = 808  # The defaults were tuned on seeds 0 to 4, 505, 606 and 707.
WORLDS = ("helpful", "stubborn", "lumpy", "mixed", "long", "picky", "harmful", "neutral", "null")
HARDER = ("very-weak-judge", "very-biased-judge", "weak-judge", "biased-judge", "yes-or-no")
HARDER += ("seedless", "sorted", "steady-seeds", "linked-faults", "stubborn-shared")
REPEATS = 20


def runs() -> Iterator[tuple[str, str]]:
    """Each one's name and arguments."""
    for world in (*WORLDS, *HARDER):
        yield f"{world} default", f"--world {world} --prompts 2000"
    for world in WORLDS:
        yield f"{world} at 16", f"--world {world} --prompts 2000 --set search.mean_images=16"
    for seed in range(SEED, SEED + REPEATS):
        for world in ("helpful", "stubborn", "lumpy", "harmful"):
            yield f"{world} small {seed}", f"--world {world} --prompts 30 --seed {seed}"
        yield f"unmoved-counts {seed}", f"--world unmoved-counts --prompts 300 --seed {seed}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Run every simulated benchmark.")
    parser.add_argument("--work", type=Path, default=Path("out/survey"))
    parser.add_argument("--only", default="", help="take the runs whose names hold this")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name, arguments in runs():
        if args.only in name:
            if not (path := args.work / f"{name}.json").exists():
                path.write_text(json.dumps(measure(f"--seed {SEED} {arguments}".split())))
            print(name, path.read_text(), flush=True)


if __name__ == "__main__":
    main()
