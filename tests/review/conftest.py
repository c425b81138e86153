import shutil

import pytest

import genpilot
from benchmarks.scripted import Script
from tests.support import GOOD, HOSTILE, catalog, prompts, settings

TEXTS = [
    HOSTILE,
    GOOD,
    "x" * 9_000,
    "",
    "=A tricky kite\r\nflies.",
    *prompts(24),
    HOSTILE,
    "A late idea.",
]


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    shelves = ["<i>north</i>", *["south"] * (len(TEXTS) - 1)]
    path = catalog(folder, TEXTS, sku=[f"S-{n:03}" for n in range(len(TEXTS))], shelf=shelves)
    genpilot.run(path, folder / "out", settings(), limit=len(TEXTS) - 1, open_models=Script().open)
    return folder


@pytest.fixture
def out(searched, tmp_path):
    """A run of its own for each test, with rows of every status and a duplicate."""
    shutil.copytree(searched, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out"
