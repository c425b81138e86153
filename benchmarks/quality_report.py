"""The quality benchmark's table and plot. Intervals are 95%, by bootstrap over prompts."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Rows = list[dict[str, Any]]

HARM = 2  # A prompt is harmed if it loses this many right images.


def interval(values: Sequence[float]) -> tuple[float, float, float]:
    means = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(1)
    low, high = np.percentile(means, [2.5, 97.5])
    return fmean(values), low, high


def cell(values: Sequence[float], form: str) -> str:
    mean, low, high = interval(values)
    return f"{mean:{form}} ({low:{form}} to {high:{form}})"


def table(arms: dict[str, Rows], seeds: int) -> str:
    shown = dict(arms)
    if "default" in arms:
        original = {"search_images": 0, "confirmation_images": 0, "tokens": 0}
        shown = {
            "original": [r | original | {"after": r["before"]} for r in arms["default"]]
        } | arms
        if "paper" in arms:
            shown["default, on paper's prompts"] = arms["default"][: len(arms["paper"])]
    lines = [
        "| Arm | Prompts | Right images | Gain | Harmed | Search images | Confirmation images "
        "| Tokens, thousands |",
        "|---" * 8 + "|",
    ]
    for arm, rows in shown.items():
        harmed = [row["before"] - row["after"] >= HARM for row in rows]
        cells = [
            arm,
            str(len(rows)),
            cell([row["after"] / seeds for row in rows], ".2f"),
            cell([(row["after"] - row["before"]) / seeds for row in rows], "+.2f"),
            f"{sum(harmed)}, {cell(harmed, '.0%')}",
            cell([row["search_images"] for row in rows], ".1f"),
            cell([row["confirmation_images"] for row in rows], ".1f"),
            cell([row["tokens"] / 1000 for row in rows], ".0f"),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", *_notes(arms, seeds)])


def _notes(arms: dict[str, Rows], seeds: int) -> list[str]:
    notes = []
    if rows := arms.get("default"):
        before, after = (fmean(row[side] for row in rows) / seeds for side in ("before", "after"))
        left = [row["search_images"] for row in rows if not row["rounds"]]
        fine = [row for row in rows if row["before"] >= seeds - 1]
        notes += [
            f"The default closes {(after - before) / (1 - before):.0%} of the distance to 1.",
            f"Training captions give {cell([row['as_caption'] / seeds for row in rows], '.2f')}.",
            f"It left {len(left)} prompts alone, for at most {max(left, default=0)} images each.",
            f"It searched {sum(row['rounds'] > 0 for row in fine)} of the {len(fine)} prompts "
            f"that were right on at least {seeds - 1} seeds.",
        ]
        for arm, others in arms.items():
            lead = [(a["after"] - b["after"]) / seeds for a, b in zip(rows, others, strict=False)]
            notes += [f"Default minus {arm}, paired: {cell(lead, '+.2f')}."] * (arm != "default")
    if rows := arms.get("best-of-n"):
        right = [row["chosen_image_right"] for row in rows]
        notes.append(
            f"The image that best-of-n chose is right for {cell(right, '.0%')} of prompts."
        )
    return notes


def plot(arms: dict[str, Rows], seeds: int, path: Path) -> None:
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for arm, rows in arms.items():
        gain, low, high = interval([(row["after"] - row["before"]) / seeds for row in rows])
        images = fmean(row["search_images"] + row["confirmation_images"] for row in rows)
        label = f"{arm} ({len(rows)} prompts)"
        axes.errorbar(images, gain, [[gain - low], [high - gain]], fmt="o", capsize=3, label=label)
    axes.set(xlabel="Images per prompt", ylabel="Gain in the share of right images", xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    figure.savefig(path, dpi=130)
