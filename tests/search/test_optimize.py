import pytest

from benchmarks.scripted import FIX, Script, faithful, field_of, painted
from genpilot.agents.roles import PATTERNS
from genpilot.pipeline.single import MemoryJournal
from genpilot.ports import TooLong
from genpilot.records import SearchState
from tests.support import (
    FAULTY,
    GOOD,
    TWO_FAULTS,
    Unhelped,
    by_length,
    carry_on,
    one_at_a_time,
    requests_of,
    returned,
    search,
    settings,
)


@pytest.mark.parametrize("preset", [(), ("paper",)])
def test_a_correct_prompt_comes_back_byte_for_byte(preset):
    prompt = f"  {GOOD}\u00a0\r\n"
    state = search(prompt, Script(), *preset)
    assert (state.result.status, returned(state)) == ("already_good", prompt)
    assert state.cost.images <= 4


def test_edits_of_two_segments_are_combined_in_one_round_and_the_rest_is_untouched():
    state = search(TWO_FAULTS, Unhelped(propose=lambda piece, random: f"{piece[:-1]}, {FIX}."))
    assert len(state.candidates) == 2
    assert returned(state).count(FIX) == 2
    assert f". {GOOD} A" in returned(state)


def test_the_papers_search_tries_twenty_candidates_a_segment_in_five_clusters():
    script = Script()
    state = search(TWO_FAULTS, script, "paper")
    first = [candidate for candidate in state.candidates if candidate.round == 1]
    assert sorted(candidate.edits[0].segment for candidate in first) == [0] * 20 + [2] * 20
    assert sum(cluster.round == 1 for cluster in state.clusters) == 5
    assert len({score.seed for score in state.scores}) == len(state.scores)
    assert all(len(score.ratings) == 3 for score in state.scores)
    assert requests_of(script, "merge")
    assert {candidate.tactic for candidate in first} == {"pattern advice"}
    assert PATTERNS["omission"] in requests_of(script, "refine")[0].turns[-1]
    assert not requests_of(script, "guard")
    assert returned(state).count(FIX) == 2
    assert (state.result.status, state.result.confirmed) == ("improved", False)


@pytest.mark.parametrize(("preset", "outcome"), [((), "“Is the kite"), (("paper",), "Checked")])
def test_a_later_round_starts_from_the_best_prompt_and_sees_the_memory(preset, outcome):
    def half_repaired(text, seed, question):
        return 0.99 if text != FAULTY and "whole" not in question else 0.01

    script = Script(p_yes=half_repaired, questions=2)
    state = search(
        FAULTY, script, *preset, search__rounds=2, search__candidates=3, search__clustering=False
    )
    last = requests_of(script, "refine")[-1]
    parent = state.candidates[state.candidates[-1].parent].text
    others = [state.candidates[e.candidate].text for e in state.memory if e.round < state.rounds]
    recalled = [text for text in others if text != parent]
    assert field_of(last.turns[-1], "Text") == painted(last.picture)[0] == parent != FAULTY
    assert all(text in last.turns[-1] for text in recalled)
    assert last.turns[-1].count(f'Outcome: "{outcome}') == len(recalled) > 0


def test_equation_10_adds_each_sampled_prompt_with_its_image_score_and_summary():
    values = {"search__samples": 2, "search__clusters": 2, "search__rounds": 1}
    state = search(FAULTY, Script(p_yes=by_length([0.1, 0.4])), "paper", **values)
    best = max(state.clusters, key=lambda cluster: cluster.posterior)
    assert len(state.memory) == 2
    for entry in state.memory:
        first, second = state.judged(entry.candidate)
        assert entry.candidate in best.members
        assert entry.score == pytest.approx((first.value + second.value) / 2)
        assert entry.image in (first.image, second.image)
        assert entry.summary.startswith("Checked")


def test_memory_and_clustering_can_each_be_switched_off():
    script = Script(p_yes=one_at_a_time, questions=2)
    forgetful = search(FAULTY, script, search__memory=False)
    assert forgetful.rounds == 2
    assert not forgetful.memory
    assert not any("Earlier try" in request.turns[-1] for request in script.requests)
    flat = search(FAULTY, search__clustering=False)
    assert (flat.clusters, flat.result.status) == ([], "improved")


def test_the_papers_search_plays_on_while_a_question_fails_whatever_the_rating():
    class Generous(Script):
        def say(self, request, turn, random):
            full_marks = {"attribute": 5, "relation": 5, "background": 5}
            return full_marks if request.role == "rate" else super().say(request, turn, random)

    assert search(FAULTY, Generous(), "paper", search__rounds=2).rounds == 2


def test_one_unlucky_image_leaves_no_error():
    drawn = []

    def unlucky_once(text, seed, question):
        drawn.append(text)
        return 0.05 if len(drawn) == 1 else 0.99

    state = search(GOOD, Script(p_yes=unlucky_once), "confirmed", search__threshold=0.6)
    assert (state.result.status, state.errors) == ("already_good", [])


def test_nothing_is_drawn_or_judged_twice_and_no_judge_sees_a_candidate():
    script = Script(p_yes=by_length([0.1, 0.4, 0.95]), questions=3)
    state = search(TWO_FAULTS, script)
    asked = [(request.picture.name, request.turns) for request in requests_of(script, "answer")]
    assert len(set(script.drawn)) == len(script.drawn) == state.cost.images
    assert len(set(asked)) == len(asked) == 9 * len(script.drawn)
    shown = " ".join(r.turns[-1] for role in ("answer", "rate") for r in requests_of(script, role))
    assert not any(candidate.text in shown for candidate in state.candidates[1:])


def test_a_judge_without_log_probabilities_works_from_its_words():
    others = [f"Is detail {n} there?" for n in range(39)]
    state = search(FAULTY, agent__logprobs=False, search__questions=others)
    assert state.answered_by == {"words"}
    assert (state.result.score_before, state.result.score_after) == (39 / 40, 1)


def test_a_prompt_over_the_limit_fails_before_any_request(script):
    with pytest.raises(TooLong, match="8,001"):
        search("x" * 8_001, script)
    assert not script.requests


def test_a_search_resumed_from_any_checkpoint_ends_the_same():
    judge, saved = one_at_a_time, []
    journal = MemoryJournal(lambda state: saved.append(state.model_dump_json()))
    whole = SearchState(prompt=FAULTY)
    carry_on(whole, Script(p_yes=judge, questions=2).models(), settings(), journal)
    assert len(saved) == 4
    for stored in list(saved):
        state, script = SearchState.model_validate_json(stored), Script(p_yes=judge, questions=2)
        paid = state.cost.images
        carry_on(state, script.models(), settings(), journal)
        assert (state.result, state.scores) == (whole.result, whole.scores)
        assert paid + len(script.drawn) == whole.cost.images


def test_each_seat_can_be_another_model():
    seats = {seat: Unhelped(p_yes=faithful) for seat in ("agent", "captioner", "judge", "refiner")}
    models = type(Script().models())(Script(), seats)
    carry_on(SearchState(prompt=FAULTY), models, settings())
    roles = {seat: {request.role for request in model.requests} for seat, model in seats.items()}
    assert (roles["captioner"], roles["refiner"]) == ({"caption"}, {"rewrite", "refine"})
    assert {"answer", "explain"} <= roles["judge"] <= {"answer", "explain", "rate"}
