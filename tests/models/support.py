"""Talk to a scripted server through the real clients."""

import asyncio
from contextlib import aclosing

from benchmarks.scripted import paint
from genpilot import load_settings
from genpilot.configs.settings import AgentSettings
from genpilot.models.loading import open_named
from genpilot.models.remote_chat import RemoteChat
from genpilot.ports import ChatRequest

QUESTION = ChatRequest("answer", ("Is it? Answer yes or no.",), 1, paint("a", 1), logprobs=True)


def ask(url, *requests, **values):
    async def complete():
        settings = AgentSettings(**{"model": "m", "base_url": url, "retries": 2} | values)
        async with aclosing(RemoteChat("agent", settings)) as chat:
            return [await chat.complete(request) for request in requests]

    return asyncio.run(complete())


def drawn(url, *requests, presets=("openai",), **values):
    """Each request's picture, or what it raised."""
    named = {f"generator.{key}": value for key, value in {"base_url": url, **values}.items()}

    async def draw():
        async with open_named(load_settings(presets, named), ["generator"]) as opened:
            each = (opened["generator"].draw(*request) for request in requests)
            return [(await asyncio.gather(one, return_exceptions=True))[0] for one in each]

    return asyncio.run(draw())


def watched(server, *replies):
    """The bodies that the server gets. It gives these replies first."""
    bodies, waiting = [], iter(replies)
    server.interfere = lambda body: bodies.append(body) or next(waiting, None)
    return bodies


def error(status, message="no", **fields):
    return status, {"error": {"message": message, **fields}}


def said(content, finish="stop", **message):
    return 200, {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}
