"""The default policy, on one prompt."""

from random import Random

import pytest

from benchmarks.scripted import FIX, Script, faithful
from genpilot.configs.playbook import KINDS, Chapter, Effect, Playbook
from genpilot.configs.settings import SearchSettings
from genpilot.ports import OverBudget, PromptError, Untested
from genpilot.records import ORIGINAL
from genpilot.search.playbook.start import starting_playbook
from tests.search.test_faults import Censored
from tests.support import FAULTY, GOOD, TWO_FAULTS, one_at_a_time, returned, search

POLICIES = [(), ("confirmed",)]


def test_a_repair_comes_with_its_expected_gain_its_chance_and_a_reason():
    state = search(FAULTY)
    result = state.result
    assert (result.status, FIX in returned(state), result.confirmation) == ("improved", True, None)
    assert result.expected_gain > 0.2
    assert 0.8 < result.p_better < 1
    assert "“Is the kite visible?” should now hold" in result.reason
    assert state.best.p_better == result.p_better


@pytest.mark.parametrize(
    ("prompt", "script", "status", "said"),
    [
        (GOOD, Script(), "already_good", "4 images show no lasting fault"),
        (FAULTY, Script(p_yes=lambda *_: 0.05), "no_gain", "not worth the change"),
        ("A tricky kite, 4k.", Script(propose=lambda *_: "A kite."), "no_gain", "1 refused"),
    ],
)
def test_a_prompt_that_is_kept_says_why(prompt, script, status, said):
    result = search(prompt, script).result
    assert (result.status, result.expected_gain, result.p_better) == (status, 0, 0)
    assert said in result.reason


def test_two_lucky_images_do_not_make_a_prompt_good():
    seeds = []

    def lucky(text, seed, question):
        seeds.append(seed)
        return 0.97 if seed in seeds[:2] else faithful(text, seed, question)

    assert search(FAULTY, Script(p_yes=lucky)).result.status != "already_good"
    thrifty = search(GOOD, search__mean_images=6)
    assert (thrifty.result.status, thrifty.cost.images) == ("already_good", 3)


@pytest.mark.parametrize("preset", POLICIES)
@pytest.mark.parametrize("logprobs", [True, False])
def test_one_repair_among_thirty_questions_counts(preset, logprobs):
    others = [f"Is detail {n} there?" for n in range(29)]
    script = Script(p_yes=lambda text, seed, q: 0.97 if "detail" in q else faithful(text, seed, q))
    state = search(FAULTY, script, *preset, search__questions=others, agent__logprobs=logprobs)
    assert (len(state.questions), state.result.status) == (30, "improved")


@pytest.mark.parametrize("sentences", [9, 33])
def test_a_judges_stray_misses_do_not_cost_a_long_prompt_its_repair(sentences):
    def stray(text, seed, question):
        missed = Random(f"{text}{seed}{question}").random() < 0.05
        return 0.05 if missed else faithful(text, seed, question)

    rest = " ".join(
        f"A calm lake{n} lies below the snowy mountains at dawn." for n in range(sentences)
    )
    script = Script(
        p_yes=stray, questions=3, propose=lambda text, _: text.replace("y kite", f"y kite {FIX}")
    )
    states = [search(f"{FAULTY} {rest}", script, seed=seed) for seed in range(4)]
    assert sum(FIX in returned(state) for state in states) >= 3


def test_a_tight_token_budget_is_not_spent_on_images_that_it_cannot_finish():
    questions = [f"Is detail {n} there?" for n in range(99)]
    state = search(GOOD, search__questions=questions, search__max_tokens=16_000)
    assert len(state.judged(ORIGINAL)) == len(state.scores) < 4


@pytest.mark.parametrize("preset", POLICIES)
def test_a_question_that_a_sure_judge_always_fails_blocks_no_other_repair(preset):
    script = Script(p_yes=lambda t, s, q: 0.01 if "whole" in q else faithful(t, s, q), questions=2)
    state = search(FAULTY, script, *preset, agent__logprobs=False)
    assert (FIX in returned(state), state.result.score_after) == (True, 0.5)


@pytest.mark.parametrize("preset", POLICIES)
@pytest.mark.parametrize("lost", ["kite sharp", "lake visible"], ids=["reworded", "left alone"])
def test_two_repairs_do_not_pay_for_a_requirement_that_is_lost(preset, lost):
    def garbling(text, seed, question):
        broken = (
            (lost in question) if FIX in text else question.count("kite") > ("sharp" in question)
        )
        return 0.03 if broken else 0.97

    state = search(f"{FAULTY} {GOOD}", Script(p_yes=garbling, questions=3), *preset)
    assert any(FIX in c.text and state.judged(c.id) for c in state.candidates)
    assert (state.result.status, state.result.candidate) == ("no_gain", ORIGINAL)


def test_a_half_repaired_text_is_built_on():
    state = search(FAULTY, Script(p_yes=one_at_a_time, questions=2))
    assert (state.result.fixed_in, state.best.edits[0].repaired) == ((1, 2), (0,))


def test_a_rewrite_that_fails_is_drawn_less_than_the_one_that_is_returned():
    state = search(FAULTY)
    failed = [len(state.drawn(c.id)) for c in state.candidates[1:] if FIX not in c.text]
    assert max(failed) <= 1 < len(state.drawn(state.best.id))


@pytest.mark.parametrize(("error", "status"), [(0.3, "no_gain"), (0.05, "improved")])
def test_where_wording_hardly_matters_a_benefit_that_may_be_luck_changes_no_prompt(error, status):
    chapter = starting_playbook(SearchSettings()).kinds["attribute"]
    traits = chapter.traits.model_copy(update={"wording": 0.2})
    learned = Chapter(questions=999, traits=traits, untried=Effect(mean=0.6, error=error))
    playbook = Playbook(kinds=dict.fromkeys(KINDS, learned))
    coin = Script(p_yes=lambda text, seed, question: (0.03, 0.97)[seed % 2], questions=3)
    assert search(FAULTY, coin, search__playbook=playbook).result.status == status


def test_a_near_tie_goes_to_the_smaller_edit():
    texts = [f"High up, a tricky kite {FIX} soars through an autumn gale.", f"{FAULTY} {FIX}"]
    turns = iter(texts * 99)
    script = Script(
        p_yes=lambda text, *_: 0.999 if FIX in text else 0.001, propose=lambda *_: next(turns)
    )
    state = search(FAULTY, script, search__only_tactics=["caption"], search__mean_images=500)
    assert min(len(state.drawn(candidate)) for candidate in (1, 2)) > 10
    assert returned(state) == texts[1]


def test_a_rewrite_that_trips_the_safety_checker_is_out():
    result = search(FAULTY, Censored(lambda text, seed: FIX in text and seed % 2)).result
    assert result.status == "no_gain"


def test_a_promising_rewrite_whose_images_stop_coming_is_a_failure():
    drawn = []

    def tiring(text, seed):
        drawn.append(text)
        return text != FAULTY and drawn.count(text) > 1

    with pytest.raises(Untested):
        search(FAULTY, Censored(tiring, PromptError), search__max_risk=0.01)


@pytest.mark.parametrize(("dial", "cap"), [(5, 64), (9, 64), (30, 9), (30, 13)])
def test_neither_the_dial_nor_the_cap_is_passed(dial, cap):
    state = search(TWO_FAULTS, search__mean_images=dial, search__max_images=cap)
    assert len(state.drawn(ORIGINAL)) < state.cost.images <= min(1.1 * dial, cap)


@pytest.mark.parametrize("preset", [*POLICIES, ("paper",)])
@pytest.mark.parametrize("budget", [6_000, 15_000, 40_000])
def test_the_token_budget_is_hard(preset, budget):
    class Dear(Script):
        spent = 0

        def reply(self, request):
            size = sum(map(len, request.turns)) + 900 * bool(request.picture)
            reply = super().reply(request)
            usage = {
                "input_tokens": size,
                "cached_tokens": 0,
                "output_tokens": 20 * request.samples,
            }
            self.spent += size + usage["output_tokens"]
            return type(reply)(reply.samples, reply.usage.model_copy(update=usage))

    script = Dear(p_yes=lambda *_: 0.1, questions=2)
    try:
        assert (
            search(FAULTY, script, *preset, search__max_tokens=budget).result.stop_reason
            == "budget"
        )
    except OverBudget as error:
        assert "search.max_tokens" in str(error)
    assert budget / 3 < script.spent <= budget


@pytest.mark.parametrize("preset", [(), ("confirmed",)])
def test_a_gain_under_min_gain_is_not_worth_a_change(preset):
    def slight(text, seed, question):
        return 0.95 if Random(f"{text} {seed}").random() < 0.7 * (FIX in text) else 0.05

    found = [
        search(FAULTY, Script(p_yes=slight), *preset, search__min_gain=least) for least in (0, 0.95)
    ]
    assert [state.result.status for state in found] == ["improved", "no_gain"]
