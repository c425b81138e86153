"""The default policy, on one prompt."""

from random import Random

import pytest

from benchmarks.scripted import FIX, Script, faithful
from genpilot.agents.roles import INSTRUCTIONS, TACTICS
from genpilot.configs.playbook import KINDS, Effect, Playbook
from genpilot.evidence.parameters import Parameters
from genpilot.pipeline.single import MemoryJournal, lone_search
from genpilot.ports import OverBudget, PromptError, Untested
from genpilot.records import ORIGINAL
from genpilot.search.decision.ruling import rule_by_evidence
from genpilot.search.prior import Prior
from tests.search.test_faults import Censored
from tests.support import (
    FAULTY,
    GOOD,
    TWO_FAULTS,
    Unhelped,
    one_at_a_time,
    requests_of,
    returned,
    search,
    settings,
)

POLICIES = [(), ("confirmed",)]


def cure(text, _):
    return f"{text[:-1]}, {FIX}."


def measured(effect):
    """A playbook in which every way of rewriting has this effect."""
    by_kind = dict.fromkeys(KINDS, Effect(mean=effect, error=0.1))
    return Playbook(prompts=200, effects=dict.fromkeys([*INSTRUCTIONS, *TACTICS], by_kind))


def test_a_prompt_that_the_instruction_fixes_ends_there():
    script = Script(propose=cure)
    state = search(FAULTY, script)
    result = state.result
    assert (result.status, result.stop_reason, state.best.proposer) == (
        "improved",
        "passed",
        "instruction",
    )
    assert result.reason == "“Is the kite visible?” held in 3 of 3 images, against 0 of 2."
    assert (result.expected_gain > 0.2, 0.8 < result.p_better < 1) == (True, True)
    assert not {"refine", "caption", "explain"} & {request.role for request in script.requests}
    assert ([error.pattern for error in state.errors], result.fixed_in) == (["omission"], (1,))


def test_a_rewrite_that_rests_on_the_pilot_is_not_called_improved():
    coin = Script(p_yes=lambda text, seed, question: (0.03, 0.97)[seed % 2])
    result = search(FAULTY, coin, search__playbook=measured(3)).result
    assert (result.status, result.confirmed) == ("rewritten", False)
    assert "That alone shows too little" in result.reason
    assert (
        search(FAULTY, coin, "confirmed", search__playbook=measured(3)).result.candidate == ORIGINAL
    )


def test_other_rewrites_failures_do_not_make_a_lucky_one_improved():
    script, chosen = Script(propose=cure), settings(search__playbook=measured(2))
    state = search(FAULTY, script, search__playbook=measured(2))
    failure, success, lucky = state.drawn(ORIGINAL)[0], state.drawn(1)[0], state.candidates[1]
    state.scores = [failure, success]
    for number in range(2, 8):
        state.candidates.append(
            lucky.model_copy(update={"id": number, "text": f"{FAULTY} {number}"})
        )
        state.scores += [failure.model_copy(update={"candidate": number})] * 2
    ruling = rule_by_evidence(
        lone_search(state, chosen, script.models(), MemoryJournal()), "passed"
    )
    assert ruling[:2] == (1, "rewritten")


def test_the_strict_preset_returns_a_rewrite_that_is_proven():
    result = search(FAULTY, None, "confirmed").result
    assert (result.status, result.confirmed, result.p_better >= 0.85) == ("improved", True, True)


@pytest.mark.parametrize("effect", [0.5, 8])
def test_a_prompt_that_never_fails_keeps_its_text_however_much_rewrites_help(effect):
    state = search(GOOD, search__playbook=measured(effect))
    assert (state.result.status, state.cost.images <= 5) == ("already_good", True)


def test_where_rewrites_are_known_to_hurt_a_doubtful_prompt_costs_no_request_for_one():
    script = Script(p_yes=lambda *_: 0.6)
    state = search(FAULTY, script, search__playbook=measured(-4))
    assert (state.result.stop_reason, state.cost.images, len(state.candidates)) == ("settled", 1, 1)


@pytest.mark.parametrize(("separation", "credited"), [(2.4, True), (1.0, False)])
def test_a_doubtful_effect_is_credited_only_under_a_capable_judge(separation, credited):
    parameters = Parameters(separation=separation)
    playbook = measured(0.15).model_copy(update={"parameters": parameters})
    assert Prior(playbook, settings()).model.helps[1] == credited


def test_the_reason_names_what_still_fails():
    script = Script(p_yes=lambda t, s, q: 0.01 if "whole" in q else faithful(t, s, q), questions=2)
    state = search(FAULTY, script)
    images = len(state.judged(state.best.id))
    assert state.result.reason.endswith(
        f"Still wrong: “Is the kite whole?” failed in {images} of {images} images."
    )


@pytest.mark.parametrize(
    ("prompt", "script", "status", "said"),
    [
        (GOOD, Script(), "already_good", "It passes every question, on 1 image."),
        (FAULTY, Script(p_yes=lambda *_: 0.05), "no_gain", "No rewrite was worth the change"),
        ("A tricky kite, 4k60.", Script(propose=lambda *_: "A kite."), "no_gain", "1 refused"),
    ],
)
def test_a_prompt_that_is_kept_says_why(prompt, script, status, said):
    result = search(prompt, script).result
    assert (result.status, result.expected_gain, result.p_better) == (status, 0, 0)
    assert said in result.reason


def test_the_refiner_sees_each_fault_with_its_count_worst_first_and_no_text_both_ways():
    def judge(text, seed, question):
        return 0.03 if "whole" in question or ("visible" in question and seed % 2) else 0.97

    script = Unhelped(p_yes=judge, questions=3)
    search(FAULTY, script, search__diagnosis_images=4, search__candidates=1)
    first, *later = (request.turns[-1] for request in requests_of(script, "refine"))
    faults = first.partition("worst first:\n")[2].splitlines()
    assert faults[0].startswith('- "Is the kite whole?" (attribute; failed in 4 of 4 images)')
    assert faults[1].startswith('- "Is the kite visible?" (attribute; failed in 2 of 4 images)')
    assert any("Earlier try" in turn for turn in later)
    assert not any("Every question passes" in turn for turn in later)


def test_a_candidate_is_written_only_when_there_is_an_image_for_it():
    state = search(FAULTY, Unhelped(p_yes=lambda *_: 0.05), search__max_images=3)
    assert (len(state.candidates), state.cost.images, state.result.stop_reason) == (3, 3, "budget")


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
    assert ({score.missing for score in state.scores}, len(state.scores) < 4) == ({None}, True)


@pytest.mark.parametrize("preset", POLICIES)
def test_a_question_that_a_sure_judge_always_fails_blocks_no_other_repair(preset):
    script = Script(p_yes=lambda t, s, q: 0.01 if "whole" in q else faithful(t, s, q), questions=2)
    state = search(FAULTY, script, *preset, agent__logprobs=False)
    assert (FIX in returned(state), state.result.score_after) == (True, 0.5)


@pytest.mark.parametrize("preset", POLICIES)
@pytest.mark.parametrize("lost", ["kite whole", "lake visible"], ids=["reworded", "left alone"])
def test_a_repair_does_not_pay_for_a_requirement_that_is_lost(preset, lost):
    def garbling(text, seed, question):
        return 0.03 if (lost if FIX in text else "kite visible") in question else 0.97

    state = search(f"{FAULTY} {GOOD}", Unhelped(p_yes=garbling, questions=2), *preset)
    assert any(FIX in c.text and state.judged(c.id) for c in state.candidates)
    assert (state.result.status, state.result.candidate) == ("no_gain", ORIGINAL)


def test_a_half_repaired_text_is_built_on():
    state = search(FAULTY, Script(p_yes=one_at_a_time, questions=2))
    assert (state.result.fixed_in, state.best.parent) == ((1, 2), state.leaders[1])


def test_a_rewrite_that_fails_is_drawn_less_than_the_one_that_is_returned():
    state = search(FAULTY)
    failed = [len(state.drawn(c.id)) for c in state.candidates[1:] if FIX not in c.text]
    assert max(failed) <= 1 < len(state.drawn(state.best.id))


def test_a_rewrite_that_trips_the_safety_checker_is_out():
    result = search(FAULTY, Censored(lambda text, seed: FIX in text)).result
    assert result.status == "no_gain"


def test_a_faulty_prompt_whose_rewrites_are_all_refused_by_the_generator_is_a_failure():
    with pytest.raises(Untested):
        search(FAULTY, Censored(lambda text, seed: text != FAULTY, PromptError))


@pytest.mark.parametrize(("budget", "cap"), [(3, 64), (9, 64), (30, 4), (30, 13)])
def test_neither_the_budget_nor_the_cap_is_passed(budget, cap):
    state = search(TWO_FAULTS, search__mean_images=budget, search__max_images=cap)
    assert len(state.drawn(ORIGINAL)) < state.cost.images <= min(budget, cap)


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
