"""All the simulated runs of `docs/benchmarks.md`, and its plot.

    python -m benchmarks.survey [--only TEXT]

Each run's figures are kept in --work, so the same command goes on after an interruption.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.simulated import Row, measure

SEED = 404  # The defaults were tuned on seeds 0 to 4, 101, 202 and 303.
WORLDS = ("helpful", "mixed", "neutral", "harmful", "null", "long")
POORER = ("yes-or-no", "seedless")
BROKEN = ("sorted", "weak-judge", "biased-judge", "steady-seeds", "linked-faults")
RIVALS = {"rewrite-once": 1000, "confirmed": 240, "paper": 120}  # With their prompts.
DIALS = (6, 10)


def runs() -> Iterator[tuple[str, str]]:
    """Each one's name and arguments."""
    for world in (*WORLDS, *POORER, *BROKEN):
        prompts = 500 if world in BROKEN else 2000
        yield f"{world} evidence", f"--world {world} --prompts {prompts} --audits 100"
    for world in ("biased-judge", "steady-seeds"):
        audited = "--audits 100 --set auditor.model=another"
        yield f"{world} auditor", f"--world {world} --prompts 500 {audited}"
    for world in WORLDS:
        for rival, prompts in RIVALS.items():
            size = prompts // (2 if world == "long" else 1)
            yield f"{world} {rival}", f"--world {world} --prompts {size} --config {rival}"
    for world in ("harmful", "neutral"):
        for seed in range(SEED, SEED + 6):
            yield f"{world} small {seed}", f"--world {world} --prompts 50 --seed {seed}"
    for dial in (18, 50):
        values = f"--set search.playbook=false --set search.mean_images={dial}"
        yield f"mixed unlearned {dial}", f"--world mixed --prompts 250 {values}"
    for dial in DIALS:
        yield f"helpful dial {dial}", f"--prompts 300 --set search.mean_images={dial}"
    yield "long dial 9", "--world long --prompts 300 --set search.mean_images=9"


def plot(found: dict[str, Row], path: Path) -> None:
    figure = Figure((6.6, 3.8), layout="constrained")
    axes = figure.subplots()
    names = ["helpful evidence", *(f"helpful dial {dial}" for dial in DIALS)]
    curve = sorted((found[name]["images"], found[name]["gain"]) for name in names)
    axes.plot(*zip(*curve, strict=True), "o-", color="#2f62c9")
    labels = {"evidence": "the default"} | {rival: rival for rival in RIVALS}
    for name, label in labels.items():
        row = found[f"helpful {name}"]
        axes.plot(
            point := row["images"], row["gain"], "o", color="#333" if name in RIVALS else "#2f62c9"
        )
        text = f"{label}\n{row['harmed']:.1%} harmed"
        axes.annotate(text, (point, row["gain"]), (0, 8), textcoords="offset points", ha="center")
    axes.set(xlim=(0, 20), ylim=(0, 0.16), xlabel="Images for each prompt, all counted")
    axes.set(ylabel="Gain in the share of right images", title="Simulated: the world 'helpful'")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run every simulated benchmark.")
    parser.add_argument("--work", type=Path, default=Path("out/survey"))
    parser.add_argument("--only", default="", help="take the runs whose names hold this")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    found = {}
    for name, arguments in runs():
        if args.only in name:
            if not (path := args.work / f"{name}.json").exists():
                path.write_text(json.dumps(measure(f"--seed {SEED} {arguments}".split())))
            found[name] = json.loads(path.read_text())
            print(name, json.dumps(found[name]), flush=True)
    if not args.only:
        plot(found, args.work / "gain.png")


if __name__ == "__main__":
    main()
