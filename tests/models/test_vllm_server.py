"""The launcher, with the scripted server in vLLM's place."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import aclosing

import pytest

from genpilot import load_settings
from genpilot.configs.settings import AgentSettings
from genpilot.models.loading import Placement, place
from genpilot.models.remote_chat import RemoteChat
from genpilot.models.vllm import MAX_LAUNCHES, VllmServer
from genpilot.ports import ChatRequest, JobError
from tests.support import ROOT

HELLO = ChatRequest("caption", ("Hello",), 5)
STAND_IN = AgentSettings(
    model="m", server_command=(sys.executable, "-m", "benchmarks.server"), retries=0
)


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def wait_until_closed(url):
    port = int(url.rpartition(":")[2].removesuffix("/v1"))
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return True
        time.sleep(0.05)
    return False


def test_a_server_that_dies_is_started_again_but_not_for_ever():
    async def use():
        async with (
            aclosing(VllmServer(STAND_IN, (), 0.9)) as server,
            aclosing(RemoteChat("agent", STAND_IN, server)) as chat,
        ):
            for launch in range(1, MAX_LAUNCHES + 1):
                assert (await chat.complete(HELLO)).samples
                assert await server.ready() == launch
                os.killpg(server._process.pid, signal.SIGKILL)
            with pytest.raises(JobError, match="keeps dying"):
                await chat.complete(HELLO)

    asyncio.run(use())


def test_a_server_that_cannot_start_shows_its_log():
    command = (sys.executable, "-c", "raise SystemExit('no room for the weights')")

    async def start():
        async with aclosing(
            VllmServer(AgentSettings(model="m", server_command=command), (), 1)
        ) as server:
            await server.ready()

    with pytest.raises(JobError, match=r"(?s)did not start.*no room for the weights"):
        asyncio.run(start())


def test_the_server_ends_when_it_is_closed():
    async def use():
        async with aclosing(VllmServer(STAND_IN, (), 0.9)) as server:
            await server.ready()
        return server.url

    assert wait_until_closed(asyncio.run(use()))


def test_the_server_ends_when_its_worker_is_killed():
    program = f"""
import asyncio, time
from genpilot.configs.settings import AgentSettings
from genpilot.models.vllm import VllmServer
server = VllmServer(AgentSettings.model_validate_json({STAND_IN.model_dump_json()!r}), (), 0.9)
asyncio.run(server.ready())
print(server.url, flush=True)
time.sleep(600)
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True
    ) as worker:
        url = worker.stdout.readline().strip()
        worker.kill()
    assert wait_until_closed(url)


def test_the_server_gets_its_gpu_its_share_and_loopback(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    server = VllmServer(load_settings().agent, (1,), 0.45)
    command, environment = " ".join(server.command()), server.environment()
    asyncio.run(server.aclose())
    assert command.startswith("vllm serve Qwen/Qwen3-VL-8B-Instruct")
    assert "--host 127.0.0.1" in command
    assert "--gpu-memory-utilization 0.45" in command
    assert server.key not in command
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["VLLM_NO_USAGE_STATS"]) == ("6", "1")


@pytest.mark.parametrize(
    ("values", "gpus", "placement"),
    [
        ({}, 1, Placement((0,), (0,), 0.45)),
        ({}, 4, Placement((0, 1, 2), (3,), 0.9)),
        ({"judge.model": "other"}, 2, Placement((0,), (1,), 0.45)),
        ({"agent.base_url": "http://host/v1"}, 2, Placement((0, 1), (), 0.9)),
        ({"generator.base_url": "http://host/v1"}, 1, Placement((), (0,), 0.9)),
    ],
)
def test_gpus_are_shared_out(values, gpus, placement):
    assert place(load_settings(values=values), gpus) == placement
