"""Open the models and check them."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from genpilot.configs.settings import Settings
from genpilot.models.loading import open_models
from genpilot.models.memory import MemoryPlan
from genpilot.models.preflight import check_hardware, find_revisions
from genpilot.ports import Models
from genpilot.search.check import Health, check_models
from genpilot.search.parts import check_search

Value = TypeVar("Value")


def preflight(settings: Settings) -> MemoryPlan:
    """All that can be known before a model is downloaded."""
    check_search(settings)
    plan = check_hardware(settings.models())
    find_revisions(settings.models())
    return plan


@asynccontextmanager
async def open_checked(settings: Settings) -> AsyncIterator[Models]:
    """How every job opens its models."""
    async with open_models(settings) as models:
        await check_models(models, settings)
        yield models


def check(settings: Settings) -> dict[str, Health]:
    async def opened() -> dict[str, Health]:
        async with open_models(settings) as models:
            return await check_models(models, settings)

    return run_apart(opened())


def run_apart(work: Coroutine[Any, Any, Value]) -> Value:
    """On a thread of its own, since a notebook's has an event loop running already."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(asyncio.run, work).result()
    finally:
        pool.shutdown(wait=False)
