"""`_launch.json`: how the latest launch reached its models, so that `evaluate` can do the same,
and the terms that its forecast was made on."""

import json
from typing import Any

from pydantic import BaseModel

from genpilot.configs.settings import SEATS, Settings, TokenPrices
from genpilot.io.manifest import require_manifest
from genpilot.io.storage import Folder
from genpilot.records import Usage
from genpilot.redaction import without_secrets

LAUNCH = "_launch.json"
# A folder may come from someone else, so it never chooses a command to run or a secret to send.
REMEMBERED = (
    *("base_url", "timeout", "retries", "max_outage", "max_requests", "omit"),
    *("engine", "server_timeout", "reasoning_tokens"),
    *("device", "gpus", "gpu_share", "batch_size", "prefix_cache", "compile", "offload"),
)


class Tariff(BaseModel, frozen=True):
    """The settings' prices, with those of tokens by role, as usage is counted."""

    currency: str = ""
    image: float = 0
    hour: float = 0
    tokens: dict[str, TokenPrices] = {}

    def for_tokens(self, role: str, usage: Usage) -> float:
        prices = self.tokens.get(role) or TokenPrices()
        rebate = (
            0 if prices.cached is None else (prices.input - prices.cached) * usage.cached_tokens
        )
        return (
            prices.input * usage.input_tokens + prices.output * usage.output_tokens - rebate
        ) / 1e6


class Bounds(BaseModel, frozen=True):
    """`images` are the least and the most that a prompt takes on average. `tokens` is its cap.

    A job that `learns` has a playbook, which changes what later prompts cost.
    """

    images: tuple[float, float]
    tokens: int | None = None
    learns: bool = False


class Terms(Bounds, frozen=True):
    workers: int
    concurrency: int
    tariff: Tariff | None


def remember_launch(folder: Folder, settings: Settings, terms: Terms | None) -> None:
    models = settings.only("generator", *SEATS).models().items()  # An evaluation may need any.
    stored = {name: model.model_dump(include=set(REMEMBERED)) for name, model in models}
    folder.replace(
        LAUNCH, json.dumps(stored | {"terms": terms and terms.model_dump()}, indent=2).encode()
    )


def stored_terms(folder: Folder) -> Terms | None:
    """Format 1 has none."""
    terms = _launch(folder).get("terms")
    return Terms.model_validate(terms) if terms else None


def _launch(folder: Folder) -> dict[str, Any]:
    return dict(json.loads(folder.read(LAUNCH))) if folder.exists(LAUNCH) else {}


def stored_settings(folder: Folder) -> dict[str, Any]:
    """A run's settings, as a layer for `load_settings`."""
    stored = require_manifest(folder).settings
    stored["search"].pop("restate", None)  # Only format 1 has it.
    tree = Settings.model_validate(stored).identity()
    for name, values in _launch(folder).items():
        if tree.get(name):
            tree[name] = without_secrets(tree[name])
            tree[name] |= {key: value for key, value in values.items() if key in REMEMBERED}
    return tree
