import base64
import socket
from io import BytesIO

import pytest
from PIL import Image

from genpilot.agents import roles
from genpilot.configs.settings import AgentSettings
from genpilot.models.keys import api_key
from genpilot.picture import Picture
from genpilot.ports import ChatRequest, Filtered, JobError, Malformed, PromptError, TooLong
from tests.models.support import QUESTION, ask, error, watched


def test_the_image_leads_and_log_probabilities_and_usage_come_back(server):
    bodies = watched(server)
    (reply,) = ask(server.url, QUESTION)
    assert [part["type"] for part in bodies[0]["messages"][0]["content"]] == ["image_url", "text"]
    assert [token for token, _ in reply.samples[0].first_token] == [" Yes", "no"]
    assert (reply.usage.input_tokens, reply.usage.cached_tokens) == (100, 60)


def test_a_schema_and_several_samples_are_asked_for(server):
    bodies, schema = watched(server), roles.Wording.model_json_schema()
    request = ChatRequest("refine", ("x", "y", 'Text: "a"'), 9, None, schema, 0.9, 3, seed=5)
    (reply,) = ask(server.url, request)
    assert [message["role"] for message in bodies[0]["messages"]] == ["user", "assistant", "user"]
    assert bodies[0]["response_format"]["json_schema"]["schema"] == schema
    assert bodies[0]["chat_template_kwargs"] == {"enable_thinking": False}
    assert len({sample.text for sample in reply.samples}) == 3


def test_a_large_image_is_resized_and_encoded_once(server, monkeypatch):
    opened, real = [], Picture.open
    monkeypatch.setattr(Picture, "open", lambda *args: opened.append(args[1:]) or real(*args))
    bodies = watched(server)
    request = ChatRequest("caption", ("Describe.",), 9, Picture.of(Image.new("RGB", (1024, 512))))
    ask(server.url, request, request, request)
    (url,) = {body["messages"][0]["content"][0]["image_url"]["url"] for body in bodies}
    assert Image.open(BytesIO(base64.b64decode(url.split(",")[1]))).size == (768, 384)
    assert opened == [(768,)]


def test_a_plain_model_is_sent_its_text_to_continue(server):
    bodies = watched(server)
    (reply,) = ask(server.url, ChatRequest("instruct", ("a kite",), 9), format="plain")
    assert (bodies[0]["prompt"], reply.samples[0].text) == ("a kite", ", plainly")


@pytest.mark.parametrize("trouble", [error(429), error(503), (200, b""), (200, {"choices": None})])
def test_passing_trouble_is_retried(server, trouble):
    bodies = watched(server, trouble, trouble)
    assert ask(server.url, QUESTION)[0].samples[0].text == "Yes"
    assert len(bodies) == 3


def test_a_server_that_refuses_log_probabilities_is_asked_without(server):
    bodies = watched(server, *[error(400, "logprobs are not supported")] * 2)
    replies = ask(server.url, QUESTION, QUESTION)
    assert ["logprobs" in body for body in bodies] == [True, True, False, False]
    assert (replies[0].samples[0].text, replies[0].samples[0].first_token) == ("Yes", ())


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401, "Wrong key sk-secret"), "GENPILOT_AGENT_API_KEY"),
        (error(404), "agent.model"),
        (error(429), "quota"),
        (error(500), "harmless request fails too"),
        (error(400, "This model takes no images"), "takes no images"),
        ((200, b"<html>"), "unreadable"),
    ],
)
def test_a_fault_that_strikes_every_request_stops_the_job(server, monkeypatch, reply, advice):
    monkeypatch.setenv("GENPILOT_AGENT_API_KEY", "sk-secret")
    server.interfere = lambda body: reply
    with pytest.raises(JobError, match=advice) as fault:
        ask(server.url, QUESTION)
    assert server.keys == {"sk-secret"}
    assert "sk-secret" not in str(fault.value)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(400, param="input_tokens"), TooLong),
        (error(400, code="content_filter"), Filtered),
        (error(400), PromptError),
        (error(500), PromptError),
        ((200, b"{"), Malformed),
        ((200, {"choices": [{"message": {"refusal": "I cannot."}}]}), PromptError),
    ],
)
def test_a_fault_of_one_request_fails_only_its_prompt(server, reply, kind):
    server.interfere = lambda body: reply if "Is it?" in str(body) else None
    with pytest.raises(PromptError) as fault:
        ask(server.url, QUESTION)
    assert type(fault.value) is kind


def test_a_server_that_gives_one_sample_a_request_is_asked_several_times(server):
    bodies = watched(server, error(400, "n must be 1"))
    request = ChatRequest("caption", ("Describe.",), 9, temperature=1, samples=3, seed=5)
    assert [len(reply.samples) for reply in ask(server.url, request, request)] == [3, 3]
    assert sum("n" in body for body in bodies) == 1


def test_a_dead_server_stops_the_job():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(JobError, match="Start the server"):
            ask(f"http://127.0.0.1:{unheard.getsockname()[1]}/v1", QUESTION, retries=0)


def test_a_key_is_read_from_secret_manager(monkeypatch):
    from google.cloud import secretmanager

    class Client:
        def access_secret_version(self, name):
            return secretmanager.AccessSecretVersionResponse(payload={"data": f"{name}\n".encode()})

    monkeypatch.setattr(secretmanager, "SecretManagerServiceClient", Client)
    name = "projects/p/secrets/s/versions/latest"
    assert api_key("agent", AgentSettings(model="m", api_key_secret=name)) == name
