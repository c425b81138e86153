"""Each server's habits, as its documentation and its users report them, on a scripted one."""

import asyncio
import json

import pytest

from benchmarks.scripted import FIX
from genpilot import load_settings, try_prompt
from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.agents.meter import Meter
from genpilot.configs.settings import SEATS
from genpilot.models.keys import api_key
from genpilot.models.loading import open_named
from genpilot.ports import ChatRequest, OverBudget, PromptError, TooLong
from tests.models.support import QUESTION, ask, error, said, watched
from tests.support import FAULTY, settings

THINKING = 300  # The tokens that a reasoning model spends before it answers.


def plainly(server, body, text=lambda text: text, choices=None, **message):
    """The script's reply, with no log-probabilities."""
    _, reply = server.answer("/v1/chat/completions", body)
    reply["choices"] = [
        {"message": {"content": text(c["message"]["content"]), **message}, "finish_reason": "stop"}
        for c in reply["choices"][:choices]
    ]
    return 200, reply


def gpt(server, body):
    if "max_tokens" in body:
        return error(
            400,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            param="max_tokens",
        )
    if "chat_template_kwargs" in body:
        return error(400, "Unknown parameter: 'chat_template_kwargs'.")
    if body.get("temperature", 1) != 1:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    if "logprobs" in body:
        return error(403, "You are not allowed to request logprobs from this model")
    if body["max_completion_tokens"] < 16:
        return error(
            400,
            "Could not finish the message because max_tokens or model output limit was reached.",
        )
    return said("", "length") if body["max_completion_tokens"] < THINKING else plainly(server, body)


def gemini(server, body):
    if unknown := body.keys() & {"seed", "logprobs", "top_logprobs", "chat_template_kwargs"}:
        lines = (
            f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
            for name in unknown
        )
        return 400, [
            {"error": {"code": 400, "message": "\n".join(lines), "status": "INVALID_ARGUMENT"}}
        ]
    if body.get("n", 1) > 1:
        return 400, [{"error": {"code": 400, "message": "Multiple candidates is not enabled"}}]
    return said(None, "length") if body["max_tokens"] < THINKING else plainly(server, body)


def anthropic(server, body):
    if body.get("n", 1) > 1:
        return error(400, "n: Input should be less than or equal to 1")
    if "JSON that fits this schema" not in str(body["messages"][0]) and "response_format" in body:
        return said("Here is what I found:\n\n1. A kite.")
    return plainly(
        server, body, lambda text: f"Sure!\n```json\n{text}\n```" if text[0] == "{" else text
    )


def openrouter(server, body):
    server.calls = getattr(server, "calls", 0) + 1
    trouble = {"code": 502, "message": "Provider returned error", "metadata": {"raw": "overloaded"}}
    if server.calls % 11 == 0:
        return 200, {"error": trouble}
    if server.calls % 17 == 0:
        return 200, {
            "choices": [{"message": {"content": "Ye"}, "finish_reason": "error", "error": trouble}]
        }
    return plainly(server, body, choices=1)


def ollama(server, body):
    if body["max_tokens"] < THINKING:
        return said("", "length", reasoning="Okay")
    return plainly(server, body, choices=1, reasoning="Okay, no.")


def llama_cpp(server, body):
    if body.get("n", 1) > 1:
        return error(500, "Only one completion choice is allowed", type="server_error")
    if body["max_tokens"] < THINKING:
        return said("<think>", "length")
    return plainly(server, body, lambda text: f"<think>\nNo, wait: {{yes}}.\n</think>\n\n{text}")


def sglang(server, body):
    return None


def taciturn_host(server, body):
    return error(400, "Bad request") if "chat_template_kwargs" in body else None


def careless_host(server, body):
    untold = "response_format" in body and "fits this schema" not in str(body["messages"][0])
    return said('{"answer": "A kite."}') if untold else None


HABITS = {
    "gpt": gpt,
    "gemini": gemini,
    "anthropic": anthropic,
    "openrouter": openrouter,
    "ollama": ollama,
    "llama.cpp": llama_cpp,
    "sglang": sglang,
}


def search(server, habits, *presets):
    server.interfere = lambda body: habits(server, body) if "messages" in body else None
    chosen = settings(*presets, agent__base_url=server.url, generator__base_url=server.url)
    return try_prompt(FAULTY, chosen)


@pytest.mark.parametrize("name", HABITS)
def test_a_prompt_is_repaired_through_each_preset(server, name):
    trial = search(server, HABITS[name], name)
    assert (trial.result.status, FIX in trial.optimized_prompt) == ("improved", True)
    assert not any(score.missing for score in trial.state.scores)


@pytest.mark.parametrize("habits", [*HABITS.values(), taciturn_host, careless_host])
def test_and_by_its_url_alone(server, habits):
    trial = search(server, habits)
    assert (trial.result.status, FIX in trial.optimized_prompt) == ("improved", True)
    assert not any(score.missing for score in trial.state.scores)


@pytest.mark.parametrize("name", ["gpt", "gemini", "anthropic", "openrouter"])
def test_a_providers_key_goes_to_its_own_host_alone(server, monkeypatch, name):
    variable = f"{'openai' if name == 'gpt' else name}_API_KEY".upper()
    monkeypatch.setenv(variable, "its-own-key")
    assert api_key("agent", load_settings([name]).agent) == "its-own-key"
    assert api_key("agent", load_settings([name], {"agent.base_url": server.url}).agent) is None


@pytest.mark.parametrize("content", ["<think>Yes?</think>No", "Yes, I wonder.\n</think>\n\nNo"])
def test_a_thought_is_no_answer(server, content):
    status, reply = said(content)
    reply["choices"][0]["logprobs"] = {
        "content": [{"top_logprobs": [{"token": "Yes", "logprob": 0}]}]
    }
    watched(server, (status, reply))
    (sample,) = ask(server.url, QUESTION)[0].samples
    assert (sample.text, sample.first_token) == ("No", ())


def test_room_for_reasoning_is_within_the_token_budget(server):
    chosen = settings(agent__base_url=server.url, agent__reasoning_tokens=5_000)

    async def answer():
        async with open_named(chosen, ["agent"]) as opened:
            agents = Agents(dict.fromkeys(SEATS, opened["agent"]), chosen, Meter({}), 4_000)
            await agents.yes_or_no(roles.ANSWER, None, question="Is it?")

    with pytest.raises(OverBudget):
        asyncio.run(answer())


def test_a_server_that_ignores_the_number_of_samples_is_asked_for_the_rest(server):
    server.interfere = lambda body: said(json.dumps(body["seed"]))
    request = ChatRequest("caption", ("Describe.",), 9, temperature=1, samples=3, seed=5)
    assert [sample.text for sample in ask(server.url, request)[0].samples] == ["5", "6", "7"]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(400, "the request exceeds the available context size"), TooLong),
        (
            (
                400,
                {
                    "object": "error",
                    "message": "The input is longer than the model's context length",
                },
            ),
            TooLong,
        ),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), TooLong),
        ((400, [{"error": {"message": "Unable to process input image"}}]), PromptError),
        ((422, {"detail": [{"loc": ["body"], "msg": "Input should be a string"}]}), PromptError),
        (
            (200, {"error": {"code": 400, "message": "No", "metadata": {"raw": "Bad image"}}}),
            PromptError,
        ),
    ],
)
def test_an_error_is_in_the_servers_own_words(server, reply, kind):
    server.interfere = lambda body: reply if "Is it?" in str(body) else None
    with pytest.raises(kind, match=r"context|too long|input image|be a string|No; Bad image"):
        ask(server.url, QUESTION)
