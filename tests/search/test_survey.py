"""All questions about an image in one request."""

import json

import pytest

import genpilot
from benchmarks.scripted import Script
from genpilot.ports import Sample
from tests.models.support import said
from tests.support import TWO_FAULTS, catalog, requests_of, rows, search, settings


def answers(state):
    return [pytest.approx(score.answers) for score in state.scores]


def test_one_request_gives_each_question_the_probability_that_its_own_would():
    together, singly = Script(questions=3), Script(questions=3)
    state = search(TWO_FAULTS, together, agent__together=True)
    assert answers(state) == [score.answers for score in search(TWO_FAULTS, singly).scores]
    assert (len(requests_of(together, "survey")), requests_of(together, "answer")) == (
        len(together.drawn),
        [],
    )


def test_answers_in_another_order_keep_their_questions_and_too_few_are_asked_singly():
    class Backwards(Script):
        def survey(self, request, quoted):
            sample = super().survey(request, quoted)
            return Sample(
                json.dumps(dict(reversed(json.loads(sample.text).items()))),
                answers=sample.answers[::-1],
            )

    class Forgetful(Script):
        def survey(self, request, quoted):
            return super().survey(request, quoted[1:])

    expected = [score.answers for score in search(TWO_FAULTS).scores]
    for script in (Backwards(), Forgetful()):
        assert answers(search(TWO_FAULTS, script, agent__together=True)) == expected


@pytest.mark.parametrize("capable", [True, False])
def test_the_check_chooses_and_an_evaluation_asks_singly(tmp_path, server, capable):
    agreeable = said(json.dumps(dict.fromkeys("123456", "yes")))
    server.interfere = lambda body: None if capable or "own merits" not in str(body) else agreeable
    chosen = settings(agent__base_url=server.url, generator__base_url=server.url)
    summary = genpilot.run(catalog(tmp_path, [TWO_FAULTS]), tmp_path / "out", chosen)
    assert summary.usage.keys() & {"survey", "answer"} == {"survey" if capable else "answer"}
    assert rows(tmp_path / "out", "results")[0]["answered_by"] == "logprobs"
    if capable:
        folder = tmp_path / "out/evaluations" / genpilot.evaluate(tmp_path / "out").id
        assert [own["role"] for own in rows(folder, "results")[0]["usage"]] == ["answer", "draw"]
