"""From runs to a model's folder: SFT, and then DPO if it is asked for."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Template

from genpilot.configs.rewriter import MARK
from genpilot.configs.settings import AgentSettings
from genpilot.export.training import Kind, Recipe, training_set
from genpilot.io.presence import occupied
from genpilot.io.storage import STAGING, Folder
from genpilot.models.preflight import find_revisions
from genpilot.ports import UsageError
from genpilot.training.schedule import BASE, OnStep, Schedule

WORK = "_training"  # Checkpoints, until the model is whole.


def train(
    runs: Sequence[str | Path],
    to: str | Path,
    *,
    base: str = BASE,
    dpo: bool = False,
    recipe: Recipe = Recipe(),  # noqa: B008
    on_step: OnStep | None = None,
    **schedule: Any,
) -> dict[str, dict[str, float]]:
    """Returns each stage's examples, steps and losses. The same call goes on after an interruption.

    `schedule` has the fields of `Schedule`.
    """
    if not (find_spec("trl") and find_spec("datasets")):
        raise UsageError("'genpilot train' needs genpilot[train].")
    if not (folder := Folder(to)).local:
        raise UsageError("--to is a folder on this machine. Copy it elsewhere afterwards.")
    plan, target, kinds = Schedule(**schedule), Path(folder.root), list[Kind](["sft"])
    kinds += ["dpo"] * dpo
    sets = {kind: training_set(list(map(Folder, runs)), kind, recipe) for kind in kinds}
    digest = hashlib.sha256(repr((base, plan)).encode())
    for table in (table for found in sets.values() for table in found.splits.values()):
        digest.update(json.dumps(table.to_pylist()).encode())
    work = target / WORK / digest.hexdigest()[:16]
    if (target / MARK).exists():
        raise UsageError(f"{to} holds a finished rewriter. Give a new folder.")
    if not work.exists() and (target.is_file() or set(folder.names("")) - {STAGING}):
        begun = "training on other data or options" if work.parent.exists() else "other files"
        raise UsageError(f"{to} holds {begun}. Give a new folder.")
    revision = find_revisions({"base": AgentSettings(model=base)}).get("base")

    from genpilot.training.tuning import Tuner

    with occupied(folder):
        work.mkdir(parents=True, exist_ok=True)
        tuner = Tuner(base, revision, plan, work, on_step)
        figures = {kind: tuner.tune(kind, found.splits) for kind, found in sets.items()}
        tuner.save(target)
        card = Template(
            Path(__file__).with_name("card.md.jinja").read_text("utf-8"), trim_blocks=True
        )
        asked = sets["sft"].asked
        text = card.render(base=base, revision=revision, plan=plan, figures=figures, asked=asked)
        folder.replace("README.md", f"{text}\n".encode())
        folder.replace(MARK, asked.model_dump_json(indent=2).encode())
        shutil.rmtree(work.parent)
    shutil.rmtree(target / STAGING, ignore_errors=True)
    return {str(kind): own for kind, own in figures.items()}
