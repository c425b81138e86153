from random import Random

import pytest

from benchmarks.scripted import Script
from genpilot.ports import Malformed, Sample
from tests.support import FAULTY, returned, search


def test_best_of_n_keeps_the_prompt_and_the_best_of_its_images():
    script = Script(p_yes=lambda text, seed, question: Random(seed).uniform(0.01, 0.5))
    state = search(FAULTY, script, "best-of-n", search__seeds=9)
    best = max(state.scores, key=lambda score: score.value)
    assert (returned(state), len(script.drawn)) == (FAULTY, 9)
    assert (state.result.images[-1].seed, state.result.score_after) == (best.seed, best.value)


def test_rewrite_once_returns_its_one_rewrite_unconfirmed_even_if_it_is_no_better():
    script = Script(propose=lambda piece, random: "A tricky kite.")
    state = search(FAULTY, script, "rewrite-once")
    assert (returned(state), state.result.confirmed) == ("A tricky kite.", False)
    assert state.result.status == "rewritten"
    assert [r.picture for r in script.requests if r.role == "rewrite"] == [None]


def test_a_text_model_gets_the_instruction_alone(script):
    state = search(FAULTY, script, "rewrite-model", search__instruction="Improve: {prompt}\nNew:")
    assert [r.turns for r in script.requests if r.role == "instruct"] == [
        (f"Improve: {FAULTY}\nNew:",)
    ]
    assert returned(state) == "A scene with some things in it."


def test_a_completion_model_continues_the_prompt(script):
    script.say = lambda request, *rest: (
        ", 4k" if request.role == "instruct" else Script.say(script, request, *rest)
    )
    values = {"search__instruction": "{prompt}", "refiner__format": "plain"}
    assert returned(search("a kite", script, "rewrite-model", **values)) == "a kite, 4k"


@pytest.mark.parametrize(
    ("preset", "reply"),
    [
        ("rewrite-once", Sample('{"text": " "}')),
        ("rewrite-model", Sample("A kite in the", cut_off=True)),
    ],
)
def test_a_blank_or_cut_off_rewrite_is_never_returned(script, preset, reply):
    script.sample = lambda request, index: (
        reply if request.role in ("rewrite", "instruct") else Script.sample(script, request, index)
    )
    with pytest.raises(Malformed):
        search(FAULTY, script, preset)
