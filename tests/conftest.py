import os

# Before any import: Google's libraries would otherwise probe the cloud metadata address.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import pytest
from hypothesis import settings

from benchmarks.scripted import Script
from benchmarks.server import Server

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def server(script):
    with Server(script).running() as server:
        yield server
