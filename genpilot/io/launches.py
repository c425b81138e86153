"""`_launch.json`: how the latest launch reached its models, so that `evaluate` can do the same,
and the terms that its forecast was made on."""

import json
from typing import Any

from pydantic import BaseModel

from genpilot.configs.budget import LEEWAY, SMALL_LAUNCH, audit_images, total_images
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
    """`images` are the least and the most that a prompt takes on average, before any audit.

    Where the most is None, the launch's budget decides, by its `mean_images`. `cap` and `tokens`
    are one prompt's limits.
    """

    images: tuple[float, float | None]
    cap: int | None = None
    mean_images: float | None = None
    audited: bool = False
    tokens: int | None = None

    def most_images(self, prompts: int) -> float:
        budget = total_images(self.mean_images, prompts)
        if (each := self.images[1]) is None:
            most = budget * (LEEWAY if prompts > SMALL_LAUNCH else 1)
        else:
            most = each * prompts + (audit_images(budget, prompts) if self.audited else 0)
        return min(most, self.cap * prompts) if self.cap else most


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
    tree = Settings.model_validate(require_manifest(folder).settings).identity()
    for name, values in _launch(folder).items():
        if tree.get(name):
            tree[name] = without_secrets(tree[name])
            tree[name] |= {key: value for key, value in values.items() if key in REMEMBERED}
    return tree
