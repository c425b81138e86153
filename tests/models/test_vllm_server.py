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
from genpilot.models.loading import open_named
from genpilot.models.memory import Berth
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
            aclosing(VllmServer(STAND_IN, Berth())) as server,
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
            VllmServer(AgentSettings(model="m", server_command=command), Berth())
        ) as server:
            await server.ready()

    with pytest.raises(JobError, match=r"(?s)did not start.*no room for the weights"):
        asyncio.run(start())


def test_the_server_ends_when_it_is_closed():
    async def use():
        async with aclosing(VllmServer(STAND_IN, Berth())) as server:
            await server.ready()
        return server.url

    assert wait_until_closed(asyncio.run(use()))


def test_the_server_ends_when_its_worker_is_killed():
    program = f"""
import asyncio, time
from genpilot.configs.settings import AgentSettings
from genpilot.models.vllm import Berth, VllmServer
server = VllmServer(AgentSettings.model_validate_json({STAND_IN.model_dump_json()!r}), Berth())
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
    server = VllmServer(load_settings().agent, Berth((1,), 0.45))
    command, environment = " ".join(server.command()), server.environment()
    asyncio.run(server.aclose())
    assert command.startswith("vllm serve Qwen/Qwen3-VL-8B-Instruct")
    assert "--host 127.0.0.1" in command
    assert "--gpu-memory-utilization 0.45" in command
    assert "--max-model-len auto" in command
    assert '{"image": {"count": 1, "width": 768, "height": 768}, "video": 0}' in command
    assert server.key not in command
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["VLLM_NO_USAGE_STATS"]) == ("6", "1")


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        ({"judge.revision": "old"}, "--revision old"),
        ({"judge.dtype": "float16"}, "--dtype float16"),
        ({"judge.logprobs": False}, None),
    ],
)
def test_a_judge_that_is_loaded_in_another_way_gets_a_server_of_its_own(change, flags):
    chosen = load_settings(values={"agent": STAND_IN.model_dump()} | change)

    async def servers():
        async with open_named(chosen, ["agent", "judge"]) as opened:
            return [opened[seat]._endpoint._server for seat in ("agent", "judge")]

    agent, judge = asyncio.run(servers())
    assert flags in " ".join(judge.command()) if flags else judge is agent
    assert not flags or flags not in " ".join(agent.command())
