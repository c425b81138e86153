"""A user's own generator and judge, named as `module:factory`."""

import asyncio
import os
import re
from contextlib import aclosing

import pytest
from PIL import Image

from benchmarks.scripted import FIX, paint
from genpilot import JobError, UsageError, load_settings
from genpilot.configs.settings import AgentSettings, GeneratorSettings
from genpilot.models.own import OwnGenerator, OwnJudge
from genpilot.picture import Picture
from genpilot.ports import Filtered, Unsupported
from genpilot.records import Frame, Question
from tests.support import FAULTY, GOOD, ROOT, catalog, cli, requests_of, rows

MODULE = """
import json
from benchmarks.scripted import faithful, paint

def generator(settings):
    async def draw(prompt, seed):
        return paint(prompt, seed).open()
    return draw

def judge(settings):
    def answer(image, questions):
        text, seed = json.loads(image.tobytes())
        known = settings.options["kind"]
        return [faithful(text, seed, q.text) if q.kind == known else None for q in questions]
    return answer
"""
OWN = ["--set=generator.factory=mine:generator", "--set=judge.factory=mine:judge"]
FUNCTIONS = []


def latest(settings):
    return FUNCTIONS[-1]


def call(kind, function, *arguments):
    FUNCTIONS.append(function)
    section = GeneratorSettings if kind is OwnGenerator else AgentSettings

    async def use():
        async with aclosing(kind(section(model="m", factory=f"{__name__}:latest"))) as own:
            return await (own.draw if kind is OwnGenerator else own.answer)(*arguments)

    return asyncio.run(use())


def test_they_run_on_beams_workers_and_evaluate_only_when_named_again(tmp_path, server, script):
    (tmp_path / "mine.py").write_text(MODULE)
    here = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    flags = [f"--set=agent.base_url={server.url}", "--set=agent.model=scripted", *OWN]
    flags += [
        "--set=judge.options.kind=attribute",
        "--set=search.questions=[{text: 'Fine?', kind: style}]",
    ]
    done = cli("run", catalog(tmp_path, [FAULTY, GOOD]), "--output=out", *flags, **here)
    assert done.returncode == 0, done.stderr
    results = {row["prompt"]: row for row in rows(tmp_path / "out", "results")}
    assert FIX in results[FAULTY]["optimized_prompt"]
    assert results[GOOD]["answered_by"] == "mixed"
    assert {r.turns[0] for r in requests_of(script, "answer") if "circle" not in r.turns[0]} == {
        "Fine? Answer yes or no."
    }
    assert "judged by mine:judge" in (tmp_path / "out/report.html").read_text()

    refused = cli("evaluate", "out", **here)
    assert (refused.returncode, "--set generator.factory=mine:generator" in refused.stderr) == (
        2,
        True,
    )
    assert cli("evaluate", "out", *OWN, **here).returncode == 0
    assert {r.turns[0] for r in requests_of(script, "answer") if "circle" not in r.turns[0]} == {
        "Fine? Answer yes or no."
    }


def test_a_factory_that_cannot_be_imported_is_named_before_any_work(tmp_path, server):
    flags = [f"--set=agent.base_url={server.url}", *OWN]
    done = cli("run", catalog(tmp_path, [GOOD]), "--output", tmp_path / "out", *flags)
    assert (done.returncode, "mine:generator cannot be imported" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"judge.factory": "mine.py"}, "my_module:my_function"),
        ({"refiner.factory": "a:b"}, "takes no factory"),
    ],
)
def test_a_misplaced_factory_is_refused(values, message):
    with pytest.raises(UsageError, match=message):
        load_settings(values=values)


@pytest.mark.parametrize("given", [[0.5], [0.5, 1.5], [0.5, float("nan")], ["yes", "no"], None])
def test_an_answer_that_is_no_probability_never_becomes_a_score(given):
    with pytest.raises(JobError, match="a number from 0 to 1"):
        call(OwnJudge, lambda *_: given, paint("a", 0), [Question(text="A?"), Question(text="B?")])


@pytest.mark.parametrize(
    ("function", "fault", "message"),
    [
        (lambda *_: None, Filtered, "withheld"),
        (lambda *_: b"png", JobError, "must draw a PIL image"),
        (lambda *_: 1 / 0, JobError, "ZeroDivisionError"),
        ("no function", JobError, "must return a function"),
    ],
)
def test_a_generators_faults_are_named(function, fault, message):
    with pytest.raises(fault, match=message):
        call(OwnGenerator, function, "a kite", 0)


def test_a_label_outlives_naming_the_factory_again():
    assert load_settings(values={"judge.factory": "a:b"}).judge.model == "a:b"
    first = load_settings(values={"judge.model": "v2", "judge.factory": "a:b"})
    assert load_settings(values={"judge.factory": "a:b"}, base=first.identity()).judge.model == "v2"


def test_the_manuals_judge_works():
    code = re.search(
        r"```python\n(# backdrop.py.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL
    )[1]
    exec(code, names := {})
    judge = names["make"](AgentSettings(model="m"))
    questions = [Question(text="Is the background pure white?"), Question(text="Is there a mug?")]
    answers = [
        call(OwnJudge, judge, Picture.of(Image.new("RGB", (64, 64), c)), questions)
        for c in ("white", "gray")
    ]
    assert (answers, len(code.splitlines()) <= 20) == ([[1, None], [0, None]], True)


def test_a_generator_gets_a_rows_settings_by_name_or_fails_that_row():
    def draw(prompt, seed, width=64, height=64):
        return paint(prompt, seed).open().resize((width, height))

    assert call(OwnGenerator, draw, "a", 1, Frame(width=48, height=32)).open().size == (48, 32)
    with pytest.raises(Unsupported, match="takes no negative_prompt"):
        call(OwnGenerator, draw, "a", 1, Frame(negative_prompt="blurry"))
