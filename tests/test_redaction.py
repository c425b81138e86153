"""A key is never stored or shown, whole or in part."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import genpilot
from genpilot import JobError, UsageError, load_settings
from genpilot.io.manifest import read_manifest
from genpilot.io.storage import Folder
from genpilot.redaction import HIDDEN, redacted
from tests.models.support import QUESTION, ask, error, said, watched
from tests.support import FAULTY, ROOT, catalog, cli, on_server, settings

KEY = "zq7Xw2Lk9Vb4Nr8Jt5Ym3Hc6Pd1Gf0Sx"


def leaks(text):
    return any(KEY[start : start + 4] in text for start in range(len(KEY) - 3))


@pytest.mark.parametrize(
    "options",
    [
        {"api_key": KEY},
        {"extra_headers": {"Authorization": f"Bearer {KEY}", "X-Api-Key": KEY}},
        {"api_keys": [KEY], "api_key_2": KEY},
        {"headers": [f"Authorization: Bearer {KEY}"]},
        {"anything": f"sk-{KEY}"},
        {"callback": f"https://me:{KEY}@example.org/hook?code={KEY}"},
    ],
)
def test_a_key_in_the_options_is_not_part_of_a_runs_identity(options):
    assert not leaks(json.dumps(settings(agent__options=options).identity()))


def test_other_options_are_recorded_as_they_are():
    options = {
        "max_tokens": 9,
        "eos_token": "</s>",
        "prompt_cache_key": "mine",
        "system": "Is it a/b? Say so.",
    }
    assert redacted(options) == options
    for model in (
        "/data/hf_models_of_the_whole_team/flux",
        "hf_cache/sk-a-finetune-of-our-own-making",
    ):
        assert redacted({"model": model}) == {"model": model}


def test_a_key_in_the_options_is_sent_and_reaches_no_file_and_no_other_host(tmp_path, server):
    out, bodies = tmp_path / "out", watched(server)
    flags = [*on_server(server.url), f"--set=agent.options.api_key={KEY}"]
    done = cli("run", catalog(tmp_path, [FAULTY]), "--output", out, *flags, check=True)
    assert {body.get("api_key") for body in bodies if "messages" in body} == {KEY}
    cli("export", out, "--format=sft", "--to", out / "set", check=True)
    files = [path for path in out.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)
    assert not any(
        KEY in str(pq.read_table(p).to_pylist()) for p in files if p.suffix == ".parquet"
    )
    assert not leaks(done.stdout + done.stderr)
    bodies = watched(server)
    genpilot.evaluate(out)
    assert not any("api_key" in body for body in bodies)
    apart = settings(agent__options={"api_key": KEY, "top_k": 4}, judge__base_url=server.url)
    assert apart.judge.options == {"top_k": 4}


def test_a_key_that_an_earlier_release_stored_is_not_shown(tmp_path):
    old = shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "old")
    stored = json.loads((old / "run.json").read_text())
    stored["settings"]["agent"]["options"] = {"api_key": KEY}
    (old / "run.json").write_text(json.dumps(stored))
    assert read_manifest(Folder(old)).settings["agent"]["options"] == {"api_key": HIDDEN}


@pytest.mark.parametrize("source", ["environment", "options"])
@pytest.mark.parametrize(
    "reply",
    [
        error(401, f"Incorrect API key provided: {KEY[:6]}*****{KEY[-4:]}."),
        error(401, f"Unknown key {KEY[:12]}..."),
        error(400, f"headers={{'authorization': 'Bearer {KEY}'}}"),
        *((200, f"<html>{'x ' * n}{KEY}".encode()) for n in (30, 285, 990)),
        *(error(500, f"{'x ' * n}{KEY}") for n in (290, 1_990)),
    ],
)
def test_a_key_that_a_server_repeats_is_hidden_wherever_the_text_is_cut(
    server, monkeypatch, source, reply
):
    if source == "environment":
        monkeypatch.setenv("GENPILOT_AGENT_API_KEY", KEY)
    server.interfere = lambda body: reply
    with pytest.raises(JobError) as fault:
        ask(server.url, QUESTION, options={"api_key": KEY} if source == "options" else {})
    assert not leaks(str(fault.value))


def test_nor_does_it_pass_as_a_models_reply(server, monkeypatch):
    monkeypatch.setenv("GENPILOT_AGENT_API_KEY", KEY)
    watched(server, said(f"Your key is {KEY}"))
    assert ask(server.url, QUESTION)[0].samples[0].text == f"Your key is {HIDDEN}"


@pytest.mark.parametrize("status", [200, 403])
@pytest.mark.parametrize(
    "url", ["http://me:{}@{}/a.csv", "http://{1}/a.csv?x=1&sig={0}", "http://{1}/a.xlsx?{0}"]
)
def test_a_key_in_a_catalogs_url_is_not_shown(tmp_path, server, url, status):
    server.fetch = lambda path: (status, b"colour,size\nred,4\n")
    with pytest.raises(UsageError, match=r"/a\.") as fault:
        genpilot.run(url.format(KEY, f"127.0.0.1:{server.server_port}"), tmp_path, settings())
    assert not leaks(str(fault.value))


def test_a_broken_file_of_settings_is_not_quoted(tmp_path):
    (tmp_path / "mine.yaml").write_text(f"seed: 1\nagent: {{options: {{api_key: {KEY}]}}")
    with pytest.raises(UsageError, match="on line 2") as fault:
        load_settings([tmp_path / "mine.yaml"])
    assert not leaks(str(fault.value))
