"""Broken models stop a job before any work, and an outage costs it only time."""

import itertools
import logging
import threading
import time

import pytest

import genpilot
from benchmarks.scripted import FIX, Script, paint
from benchmarks.server import Server
from genpilot import JobError, UsageError
from genpilot.models import endpoint
from genpilot.ports import HARMLESS, Malformed
from tests.models.support import QUESTION, ask, error, said, watched
from tests.models.test_images_endpoint import BLACK, shows
from tests.support import (
    FAULTY,
    assert_consistent,
    catalog,
    cli,
    on_server,
    prompts,
    rows,
    run,
    settings,
)


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_PAUSE", 0.02)


def run_on(server, folder, texts, *presets, **values):
    urls = {"agent__base_url": server.url, "generator__base_url": server.url}
    return genpilot.run(catalog(folder, texts), folder / "out", settings(*presets, **urls | values))


def asks(body):
    return "Answer yes or no" in str(body)


def without_the_image(body):
    if asks(body) and isinstance(parts := body["messages"][0]["content"], list):
        body["messages"][0]["content"] = parts[-1]["text"]


BROKEN = {
    "cannot tell images apart": lambda body: said("Yes") if asks(body) else None,
    "passes images on": without_the_image,
    "same image on every seed": lambda body: "prompt" in body and shows(paint(body["prompt"], 42)),
    "no mmproj": lambda body: "image_url" in str(body) and error(500, "no mmproj"),
    "draws blank images": lambda body: "prompt" in body and shows(BLACK),
    "reply for 'question' was unusable": lambda body: "response_format" in body and said("Sure!"),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_model_stops_the_job_before_it_claims_its_folder(tmp_path, server, script, cause):
    server.interfere = BROKEN[cause]
    with pytest.raises(JobError, match=cause):
        run_on(server, tmp_path, [FAULTY])
    assert not (tmp_path / "out/run.json").exists()
    assert {text for text, _ in script.drawn} <= {HARMLESS}
    server.interfere = lambda body: None
    assert run_on(server, tmp_path, [FAULTY], seed=1).rows == {"improved": 1}


def test_evaluate_try_and_an_auditor_are_checked_too(tmp_path, server):
    run_on(server, tmp_path, [FAULTY])
    with Server(Script(), interfere=BROKEN["cannot tell images apart"]).running() as yes_man:
        with pytest.raises(JobError, match="judge cannot tell"):
            genpilot.evaluate(tmp_path / "out", values={"judge.base_url": yes_man.url})
        urls = {"agent__base_url": server.url, "generator__base_url": server.url}
        with pytest.raises(JobError, match="auditor cannot tell"):
            genpilot.try_prompt(FAULTY, settings(**urls, auditor__base_url=yes_man.url))


def test_the_command_says_what_each_endpoint_supports_and_exits_0_or_1(server):
    server.interfere = lambda body: "logprobs" in body and error(400, "logprobs: not supported")
    done = cli("check", *on_server(server.url))
    assert done.returncode == 0, done.stderr
    lines = {line.strip() for line in done.stdout.splitlines()}
    assert lines >= {
        "log-probabilities: no",
        "JSON schemas: yes",
        "the same image from the same seed: yes",
    }
    assert ("seconds for an image" in done.stdout, "seconds for a request" in done.stdout) == (
        True,
        True,
    )
    server.interfere = BROKEN["draws blank images"]
    for flags in (on_server(server.url), ["--config=comfyui"]):
        done = cli("check", *flags)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_the_check_is_in_no_prompts_usage(tmp_path, server):
    bodies = watched(server)
    summary = run_on(server, tmp_path, [FAULTY])
    drawn = [body["prompt"] for body in bodies if "prompt" in body]
    assert 0 < drawn.count(HARMLESS) == len(drawn) - summary.usage["draw"].images


@pytest.mark.parametrize("trouble", [error(503), error(502), error(404), (200, b"<html>")])
@pytest.mark.parametrize("start", [30, 130])
def test_an_outage_is_waited_out_and_blames_no_prompt(tmp_path, server, caplog, trouble, start):
    requests, texts = itertools.count(), prompts(8)
    ends = []

    def down():
        return bool(ends) and time.monotonic() < ends[0]

    def outage(body):
        if next(requests) == start:
            ends.append(time.monotonic() + 1)
        return trouble if down() else None

    server.interfere = outage
    with caplog.at_level(logging.WARNING):
        summary = run_on(server, tmp_path, texts, agent__retries=1, generator__retries=1)
    assert summary.rows == {"improved": 4, "already_good": 4}
    assert not any(score["missing"] for score in rows(tmp_path / "out", "scores"))
    assert "Waiting for it" in caplog.text


def test_a_request_is_sent_again_when_the_server_is_back_just_in_time_for_the_probe(server):
    watched(server, None, error(500))
    assert ask(server.url, QUESTION, QUESTION, retries=0)[1].samples[0].text == "Yes"


def test_a_server_that_restarts_is_waited_for(script):
    first = Server(script)
    second = []

    def restart(body):
        def later():
            first.shutdown()
            first.server_close()
            time.sleep(0.5)
            second.append(Server(script, port=first.server_port))
            second[0].serve_forever(0.02)

        threading.Thread(target=later, daemon=True).start()
        while first.socket.fileno() >= 0:
            time.sleep(0.01)
        return *said("No"), {"Connection": "close"}

    first.interfere = restart
    threading.Thread(target=first.serve_forever, args=[0.02], daemon=True).start()
    replies = ask(first.url, QUESTION, QUESTION, retries=0)
    second[0].shutdown()
    second[0].server_close()
    assert [reply.samples[0].text for reply in replies] == ["No", "Yes"]


def test_an_outage_without_end_stops_the_job(server):
    served = itertools.count()
    server.interfere = lambda body: error(503, "Loading model") if next(served) else None
    with pytest.raises(JobError, match=r"Loading model.*agent\.max_outage"):
        ask(server.url, QUESTION, QUESTION, max_outage=0.2)


@pytest.mark.parametrize("status", [429, 503])
def test_a_long_retry_after_is_obeyed_or_reported(server, monkeypatch, status):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(endpoint.asyncio, "sleep", sleep)
    watched(server, (*error(status), {"Retry-After": "600"}))
    assert ask(server.url, QUESTION)[0].samples[0].text == "Yes"
    assert 600 in slept
    watched(server, (*error(status), {"Retry-After": "86400"}))
    with pytest.raises(JobError, match="asks for"):
        ask(server.url, QUESTION)


def test_a_steady_rate_limit_is_no_outage(tmp_path, server):
    lock, served = threading.Lock(), [0.0]

    def limited(body):
        with lock:
            if "prompt" in body and body["prompt"] != HARMLESS:
                if time.monotonic() - served[0] < 0.1:
                    return *error(429), {"Retry-After": "1"}
                served[0] = time.monotonic()
        return None

    server.interfere = limited
    values = {"generator__retries": 0, "generator__max_outage": 2.9}
    assert run_on(server, tmp_path, prompts(4)[1::2], **values).rows == {"already_good": 2}


def test_a_server_that_never_answers_gets_one_time_out(server, monkeypatch):
    monkeypatch.setattr(endpoint, "REMINDER", 0.05)
    server.delay = 1
    with pytest.raises(JobError, match="does not answer"):
        ask(server.url, QUESTION, timeout=0.1, retries=50)


def test_a_spent_quota_is_not_waited_for(server):
    watched(server, None, *[error(429, code="insufficient_quota")] * 3)
    with pytest.raises(JobError, match="insufficient_quota"):
        ask(server.url, QUESTION, QUESTION)


def test_a_filter_that_answers_in_black_gives_no_score_and_no_gain(tmp_path, server):
    def black(body):
        return (
            "prompt" in body
            and "kite" in body["prompt"]
            and FIX not in body["prompt"]
            and shows(BLACK)
        )

    server.interfere = black
    summary = run_on(server, tmp_path, [FAULTY])
    assert (summary.rows, summary.failures[0].kind) == ({"failed": 1}, "blank")


def test_a_repeated_image_confirms_nothing(tmp_path, server):
    server.interfere = lambda body: (
        "kite" in body.get("prompt", "") and shows(paint(body["prompt"], 42))
    )
    summary = run_on(server, tmp_path, [FAULTY], "confirmed")
    assert (summary.rows, summary.failures[0].kind) == ({"failed": 1}, "untested")


class Unreadable(Script):
    async def complete(self, request):
        if request.role == "question" and "tricky" in request.turns[-1]:
            raise Malformed("It wrote nonsense.")
        return await super().complete(request)


def test_a_job_whose_first_prompts_all_fail_alike_stops(tmp_path):
    with pytest.raises(JobError, match=r"first 8 prompts all failed alike\. It wrote nonsense"):
        run(tmp_path, prompts(24)[::2], Unreadable())
    assert run(tmp_path, prompts(24)[::2]).rows == {"improved": 12}


def test_quick_failures_among_sound_prompts_do_not_stop_it_now_or_later(tmp_path):
    texts = prompts(24)
    for _ in range(2):
        assert run(tmp_path, texts, Unreadable()).rows == {"already_good": 12, "failed": 12}
    assert_consistent(tmp_path / "out", texts[1::2])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"judge__revision": "abc"}, "judge.revision differs from agent.revision"),
        ({"judge__dtype": "float16"}, "judge.dtype differs"),
        ({"generator__lora": "my/style"}, "generator.lora would have no effect"),
    ],
)
def test_a_setting_that_an_endpoint_would_not_heed_is_refused(tmp_path, server, values, message):
    with pytest.raises(UsageError, match=message):
        run_on(server, tmp_path, [FAULTY], **values)
