"""The client and the launcher against a real vLLM server, and against its recorded replies.

`RECORD=1 make test-vllm` writes the recording anew.
"""

import asyncio
import json
import os
import signal
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import aiohttp
import pytest

from benchmarks.scripted import Script
from benchmarks.shapes.world import Figure, render
from genpilot import load_settings
from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.agents.meter import Meter
from genpilot.configs.settings import SEATS
from genpilot.models.memory import Berth
from genpilot.models.remote_chat import RemoteChat
from genpilot.models.vllm import VllmServer
from genpilot.picture import Picture
from genpilot.ports import ChatRequest, JobError, Models, TooLong
from genpilot.search.check import TOGETHER, check_models
from tests.models.test_vllm_server import wait_until_closed
from tests.support import ROOT

RECORDING = Path(__file__).with_name("vllm_replies.json")
PICTURE = Picture.of(render((Figure("red", "circle", 32, 32, 20),)))
ARGUMENTS = "--enforce-eager --block-size 32"
SMALL = {
    "agent.model": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "agent.dtype": "bfloat16",
    "agent.processor": {"size": {"longest_edge": 512}},
    "agent.server_command": [str(ROOT / "scripts/vllm_cpu.sh")],
    "agent.server_args": ARGUMENTS.split(),
    "agent.retries": 0,
    "agent.max_requests": 8,
    "roles.question": {"reply_tokens": 300, "max_items": 3},
    "roles.rewrite.reply_tokens": 60,
    "roles.integrate.reply_tokens": 100,
}
QUOTING = """Copy: "a sign that says \\"Open\\""
---
{"text": "a sign that says \\"Open\\""}
---
Copy: {{ prompt | quote }}"""


async def contract(chat, stranger):
    """One request at a time, so that a recording can be played back in order."""
    usage = {}
    agents = Agents(dict.fromkeys(SEATS, chat), load_settings(values=SMALL), Meter(usage))
    red = await agents.yes_or_no(roles.ANSWER, PICTURE, question="Is there a red circle?")
    cat = await agents.yes_or_no(roles.ANSWER, PICTURE, question="Is there a black cat?")
    assert (red.source, red.p_yes > 0.5, red.p_yes > cat.p_yes) == ("logprobs", True, True)
    assert usage["answer"].cached_tokens >= 64

    surveyed = await agents.survey("judge", PICTURE, ["Is it red?", "Is it a dog?"])
    assert [verdict.source for verdict in surveyed] == ["logprobs"] * 2

    read = await agents.ask(roles.QUESTION, text='a red kite that says "Up"', before="")
    assert read.requirements[0].question.endswith("?")
    quoting = replace(roles.REWRITE, template=QUOTING)
    assert '"' in (await agents.ask(quoting, prompt='a mug that says "Tea"')).text
    labels = await agents.ask(
        roles.integrate(2), PICTURE, prompt="x", findings=[], patterns=roles.PATTERNS
    )
    assert [label.pattern in roles.PATTERNS for label in labels.errors] == [True, True]

    for reply in (
        roles.Decomposition,
        roles.Differences,
        roles.Place,
        roles.Wording,
        roles.Objection,
        roles.Recap,
    ):
        request = ChatRequest("any", ("A kite.",), 2, schema=reply.model_json_schema())
        assert (await chat.complete(request)).samples[0].text.lstrip().startswith("{")

    schema = roles.Ratings.model_json_schema()
    several = await chat.complete(
        ChatRequest("rate", ("Rate it.",), 60, PICTURE, schema, 1.5, 4, 1)
    )
    assert len({sample.text for sample in several.samples}) > 1
    (cut,) = (await chat.complete(ChatRequest("rate", ("Rate it.",), 3, PICTURE, schema))).samples
    assert cut.cut_off

    with pytest.raises(TooLong):
        await chat.complete(ChatRequest("caption", ("word " * 9_000,), 5))
    with pytest.raises(JobError, match=r"Check agent\.model"):
        await stranger.complete(ChatRequest("caption", ("Hello",), 5))


async def hold_to_contract(values, server=None, hook=None):
    settings = [
        load_settings(values=SMALL | values | more).agent for more in ({}, {"agent.model": "other"})
    ]
    chats = [RemoteChat("agent", each, server) for each in settings]
    async with aclosing(chats[0]), aclosing(chats[1]):
        for chat in chats if hook else ():
            chat._endpoint._transport._session._response_class = hook
        await contract(*chats)


def test_the_client_reads_vllms_recorded_replies(server):
    replies = iter(json.loads(RECORDING.read_bytes()))
    server.interfere = lambda body: (*next(replies), {"X-Served-By": "vLLM"})  # With no wait.
    asyncio.run(hold_to_contract({"agent.base_url": server.url}))
    assert next(replies, None) is None


@pytest.mark.vllm
def test_a_real_server_is_started_keeps_the_contract_and_is_restarted():
    replies, settings = [], load_settings(values=SMALL).agent

    class Recorded(aiohttp.ClientResponse):
        async def read(self):
            replies.append([self.status, json.loads(content := await super().read())])
            return content

    async def use():
        async with aclosing(VllmServer(settings, Berth())) as server:
            await hold_to_contract({}, server, Recorded)
            os.killpg(server._process.pid, signal.SIGKILL)
            async with aclosing(RemoteChat("agent", settings, server)) as chat:
                models = Models(Script(), dict.fromkeys(SEATS, chat))
                health = await check_models(models, load_settings(values=SMALL))
                assert all(
                    own for name, own in health["agent"].supports.items() if name != TOGETHER
                )
            assert await server.ready() == 2
        return server.url

    assert wait_until_closed(asyncio.run(use()))
    if os.environ.get("RECORD"):
        RECORDING.write_text(json.dumps(replies, indent=1) + "\n")
