"""GenPilot rewrites image prompts so that the image model gets them right."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from genpilot.configs.load import load_settings
from genpilot.ports import GenPilotError, JobError, PromptError, UsageError

if TYPE_CHECKING:
    from genpilot.nightly.night import run_night
    from genpilot.pipeline.evaluate import evaluate
    from genpilot.pipeline.launch import estimate, run
    from genpilot.pipeline.prepare import prepare
    from genpilot.pipeline.rewrite import rewrite
    from genpilot.pipeline.single import try_prompt
    from genpilot.training.reward import Reward
    from genpilot.training.train import train

__all__ = [
    "GenPilotError",
    "JobError",
    "PromptError",
    "Reward",
    "UsageError",
    "estimate",
    "evaluate",
    "load_settings",
    "prepare",
    "rewrite",
    "run",
    "run_night",
    "train",
    "try_prompt",
]

# Beam takes seconds to import, so these are loaded when they are first used.
_MODULES = {
    "estimate": "pipeline.launch",
    "evaluate": "pipeline.evaluate",
    "run": "pipeline.launch",
    "run_night": "nightly.night",
    "rewrite": "pipeline.rewrite",
    "train": "training.train",
    "Reward": "training.reward",
    "prepare": "pipeline.prepare",
    "try_prompt": "pipeline.single",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'genpilot' has no attribute {name!r}")
    return getattr(import_module(f"genpilot.{_MODULES[name]}"), name)
