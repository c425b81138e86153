import os
import shutil

# Before any import: Google's libraries would otherwise probe the cloud metadata address.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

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


@pytest.fixture
def tab():
    """A page of Chromium's that can reach only loopback. It notes its `requests` and `trouble`."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    offline = [
        "--disable-background-networking",
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=offline)
        page = browser.new_page(has_touch=True, permissions=["clipboard-read", "clipboard-write"])
        page.requests, page.trouble = [], []
        page.on("request", lambda request: page.requests.append(request.url))
        for event in ("dialog", "console", "pageerror"):
            page.on(event, lambda heard: page.trouble.append(heard))
        yield page
