"""`_launch.json`: how the latest launch reached its models, so that `evaluate` can do the same."""

import json
from typing import Any

from genpilot.configs.settings import Settings
from genpilot.io.manifest import require_manifest
from genpilot.io.storage import Folder
from genpilot.redaction import without_secrets

LAUNCH = "_launch.json"
# A folder may come from someone else, so it never chooses a command to run or a secret to send.
REMEMBERED = (
    *("base_url", "timeout", "retries", "max_outage", "max_requests", "omit"),
    *("engine", "server_timeout", "reasoning_tokens"),
    *("device", "gpus", "gpu_share", "batch_size", "prefix_cache", "compile", "offload"),
)


def remember_launch(folder: Folder, settings: Settings) -> None:
    models = settings.models().items()
    stored = {name: model.model_dump(include=set(REMEMBERED)) for name, model in models}
    folder.replace(LAUNCH, json.dumps(stored, indent=2).encode())


def stored_settings(folder: Folder) -> dict[str, Any]:
    """A run's settings, as a layer for `load_settings`."""
    stored = require_manifest(folder).settings
    stored["search"].pop("restate", None)  # Only format 1 has it.
    tree = Settings.model_validate(stored).identity()
    launch = json.loads(folder.read(LAUNCH)) if folder.exists(LAUNCH) else {}
    for name, values in launch.items():
        if tree.get(name):
            tree[name] = without_secrets(tree[name])
            tree[name] |= {key: value for key, value in values.items() if key in REMEMBERED}
    return tree
