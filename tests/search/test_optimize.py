import asyncio
from random import Random

import pytest

from benchmarks.scripted import FIX, Script, faithful, field_of, painted
from genpilot.pipeline.single import MemoryJournal
from genpilot.ports import Filtered, Malformed, PromptError, Sample, TooLong
from genpilot.records import ORIGINAL, SearchState
from genpilot.search.budget import most_images
from genpilot.search.optimize import optimize
from tests.support import FAULTY, GOOD, TWO_FAULTS, returned, search, settings


def requests_of(script, role):
    return [request for request in script.requests if request.role == role]


def by_length(scores):
    """A judge whose P(yes) depends on how many rounds of edits the text has had."""
    return lambda text, seed, question: scores[min(text.count(","), len(scores) - 1)]


@pytest.mark.parametrize("preset", [(), ("paper",)])
def test_a_correct_prompt_comes_back_byte_for_byte(preset):
    prompt = f"  {GOOD}\u00a0\r\n"
    state = search(prompt, Script(), *preset)
    assert (state.result.status, returned(state)) == ("already_good", prompt)
    assert state.cost.images <= 2


def test_a_faulty_prompt_is_repaired_and_confirmed():
    state = search(FAULTY)
    assert FIX in returned(state)
    assert (state.result.status, state.result.stop_reason) == ("improved", "passed")
    assert state.result.confirmation.samples == 4
    assert state.result.score_before < 0.1 < 0.9 < state.result.score_after
    assert state.result.fixed_in == (1,)


def test_edits_of_two_segments_are_combined_in_one_round_and_the_rest_is_untouched():
    state = search(TWO_FAULTS, Script(propose=lambda piece, random: f"{piece[:-1]}, {FIX}."))
    assert state.rounds == 1
    assert returned(state).count(FIX) == 2
    assert f". {GOOD} A" in returned(state)


def test_the_papers_search_tries_twenty_candidates_a_segment_in_five_clusters():
    script = Script()
    state = search(TWO_FAULTS, script, "paper")
    first = [candidate for candidate in state.candidates if candidate.round == 1]
    assert sorted(candidate.edited for candidate in first) == [0] * 20 + [2] * 20
    assert sum(cluster.round == 1 for cluster in state.clusters) == 5
    assert len({score.seed for score in state.scores}) == len(state.scores)
    assert all(len(score.ratings) == 3 for score in state.scores)
    assert requests_of(script, "merge")
    assert returned(state).count(FIX) == 2
    assert (state.result.status, state.result.confirmation) == ("improved", None)


def test_round_two_starts_from_the_best_prompt_and_sees_the_memory():
    script = Script(p_yes=by_length([0.1, 0.4, 0.95]))
    state = search(FAULTY, script)
    leader = state.candidates[state.leaders[1]].text
    second = [r for r in requests_of(script, "refine") if field_of(r.turns[-1], "Text") != FAULTY]
    remembered = [entry for entry in state.memory if entry.round == 1]
    assert second
    assert remembered
    for request in second:
        assert field_of(request.turns[-1], "Text") == painted(request.picture)[0] == leader
        for entry in remembered:
            assert state.candidates[entry.candidate].text in request.turns[-1]
        assert request.turns[-1].count('Outcome: "Checked') == len(remembered)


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
    script = Script(p_yes=by_length([0.1, 0.4, 0.95]))
    forgetful = search(FAULTY, script, search__memory=False)
    assert forgetful.rounds == 2
    assert not forgetful.memory
    assert not any("Earlier try" in request.turns[-1] for request in script.requests)
    flat = search(FAULTY, search__clustering=False)
    assert (flat.clusters, flat.result.status) == ([], "improved")


def test_a_worse_later_round_never_replaces_a_better_one():
    state = search(
        FAULTY, Script(p_yes=by_length([0.1, 0.6, 0.2])), search__max_images=None, search__rounds=9
    )
    assert (state.rounds, state.result.stop_reason) == (3, "stalled")
    assert state.candidates[state.result.candidate].round == 1


def test_a_gain_on_the_search_seeds_alone_is_not_accepted():
    def lucky(text, seed, question):
        return 0.95 if text != FAULTY and seed < 2**29 else 0.1

    state = search(FAULTY, Script(p_yes=lucky))
    assert state.best.id != ORIGINAL
    assert (state.result.status, returned(state)) == ("no_gain", FAULTY)
    assert state.result.score_after == state.result.score_before
    assert state.result.fixed_in == (None,)


RESTATED = "A kite high in the windy autumn sky."


def restating(original, restated, sampled):
    """A script whose judge gives these scores to the three kinds of text."""
    scores = {FAULTY: original, RESTATED: restated}
    return Script(p_yes=lambda text, *_: scores.get(text, sampled), restate=lambda _: RESTATED)


def test_a_restatement_is_written_from_the_questions_alone():
    script = restating(0.1, 0.95, 0.1)
    state = search(FAULTY, script)
    (request,) = requests_of(script, "restate")
    assert (request.turns[-1], request.picture) == ('Notes: "the kite visible"', None)
    assert (returned(state), state.best.tactic) == (RESTATED, "restatement")


@pytest.mark.parametrize(("sampled", "wins"), [(0.85, False), (0.99, True)])
def test_a_sample_must_beat_the_restatement_clearly(sampled, wins):
    assert (returned(search(FAULTY, restating(0.1, 0.72, sampled))) != RESTATED) == wins


def test_many_questions_do_not_hide_one_that_a_restatement_still_fails():
    script = restating(0.1, 0.6, 0.99)
    overall, script.questions = script.p_yes, 3
    script.p_yes = lambda *asked: overall(*asked) if "visible" in asked[2] else 0.99
    state = search(FAULTY, script)
    assert (state.result.stop_reason, state.best.tactic == "restatement") == ("passed", False)


@pytest.mark.parametrize(
    "prompt",
    [
        "A tricky kite with a long ragged tail, shot on 35mm film in the soft evening light.",
        "Un tricky cometa vuela alto.",
    ],
)
def test_text_that_the_questions_cannot_stand_for_is_not_restated(prompt):
    script = Script()
    assert search(prompt, script).rounds
    assert not requests_of(script, "restate")


def test_a_question_with_words_that_the_prompt_lacks_is_not_restated():
    script = Script(questions=3)
    state = search(FAULTY, script)
    assert "Is the kite sharp?" in [question.text for question in state.questions]
    assert requests_of(script, "restate")[0].turns[-1] == 'Notes: "the kite visible"'


def test_a_slight_lead_over_the_original_costs_no_confirmation():
    state = search(FAULTY, restating(0.6, 0.1, 0.65))
    assert (state.result.status, state.result.confirmation) == ("no_gain", None)


@pytest.mark.parametrize(
    ("original", "restated", "status"),
    [(0.2, 0.36, "no_gain"), (0.2, 0.45, "improved"), (0.6, 0.76, "improved")],
)
def test_a_small_gain_counts_only_if_it_fixes_a_question(original, restated, status):
    state = search(FAULTY, restating(original, restated, 0.1))
    assert state.result.confirmation.p_value < 0.05 / 3
    assert state.result.status == status


def test_small_steps_from_a_low_score_add_up():
    state = search(FAULTY, Script(p_yes=by_length([0.01, 0.06, 0.95])))
    assert (state.rounds, state.result.status) == (2, "improved")


def test_the_search_ends_when_no_sample_could_win():
    state = search(FAULTY, restating(0.1, 0.6, 0.1), search__head_start=2)
    assert (state.rounds, state.result.stop_reason, returned(state)) == (1, "stalled", RESTATED)


def test_the_papers_search_plays_on_while_a_question_fails_whatever_the_rating():
    class Generous(Script):
        def say(self, request, turn, random):
            full_marks = {"attribute": 5, "relation": 5, "background": 5}
            return full_marks if request.role == "rate" else super().say(request, turn, random)

    assert search(FAULTY, Generous(), "paper", search__rounds=2).rounds == 2


def test_a_refused_restatement_is_written_again():
    texts = iter(["A red kite.", "Two kites.", *[RESTATED] * 3])
    script = restating(0.1, 0.95, 0.1)
    script.restate = lambda _: next(texts)
    state = search(FAULTY, script)
    assert [bool(c.rejection) for c in state.candidates if c.tactic == "restatement"] == [
        False,
        True,
        True,
    ]
    assert returned(state) == RESTATED


def test_the_papers_search_writes_no_restatement():
    script = Script()
    search(FAULTY, script, "paper")
    assert not requests_of(script, "restate")


def test_one_unlucky_image_starts_no_search():
    seen = []

    def unlucky_once(text, seed, question):
        seen.append(seed)
        return 0.05 if seed == seen[0] else 0.99

    state = search(GOOD, Script(p_yes=unlucky_once))
    assert (state.result.status, state.cost.images, state.errors) == ("already_good", 4, [])


def test_rivals_share_seeds_and_losers_drop_out():
    state = search(FAULTY)
    seeds = [score.seed for score in state.judged(ORIGINAL)]
    runs = [[s.seed for s in state.judged(c.id)] for c in state.candidates[1:] if not c.rejection]
    assert all(run == seeds[: len(run)] for run in runs)
    assert {1, 4} <= set(map(len, runs))
    assert not set(seeds) & {score.seed for score in state.judged(ORIGINAL, "confirmation")}


def test_nothing_is_drawn_or_judged_twice_and_no_judge_sees_a_candidate():
    script = Script(p_yes=by_length([0.1, 0.4, 0.95]), questions=3)
    state = search(TWO_FAULTS, script)
    asked = [(request.picture.name, request.turns) for request in requests_of(script, "answer")]
    assert len(set(script.drawn)) == len(script.drawn) == state.cost.images
    assert len(set(asked)) == len(asked) == 9 * len(script.drawn)
    shown = " ".join(r.turns[-1] for role in ("answer", "rate") for r in requests_of(script, role))
    assert not any(candidate.text in shown for candidate in state.candidates[1:])


@pytest.mark.parametrize("budget", [32, 33, 37, 45, 64])
def test_the_image_budget_holds_and_leaves_room_to_confirm(budget):
    def creeping(text, seed, question):
        return 0.1 + 0.02 * text.count(",") + Random(f"{text}{seed}").uniform(0, 0.3)

    values = {"search__max_images": budget, "search__patience": 9, "search__rounds": 9}
    state = search(TWO_FAULTS, Script(p_yes=creeping), **values)
    assert state.result.stop_reason == "budget"
    assert 4 < sum(score.purpose == "search" for score in state.scores) <= budget - 24
    assert state.cost.images <= most_images(settings(**values).search) == budget


def test_an_ended_token_budget_still_confirms():
    script = Script(p_yes=by_length([0.1, 0.4, 0.5, 0.6]))
    state = search(FAULTY, script, search__max_tokens=7_500)
    assert (state.rounds, state.result.stop_reason) == (1, "budget")
    assert state.result.confirmation.passed
    assert state.cost.tokens <= 7_500


def test_a_rewrite_past_the_token_limit_is_never_drawn():
    script = Script(word_limit=len(FAULTY.split()) + 2)
    state = search(FAULTY, script)
    assert not any(script.overflow(text) for text, _ in script.drawn)
    assert any((c.rejection or "").startswith("length") for c in state.candidates)


def test_an_original_that_overflows_is_recorded_and_shortened_as_a_whole():
    short = f"A tricky kite {FIX}. A calm lake below mountains."
    script = Script(word_limit=12, propose=lambda piece, random: short)
    state = search(f"{FAULTY} {GOOD}", script)
    assert (state.overflow, returned(state)) == (8, short)
    assert "8 tokens too long" in requests_of(script, "refine")[0].turns[-1]


def test_a_candidate_that_changes_the_request_is_stored_with_its_reason_and_never_drawn():
    script = Script(propose=lambda piece, random: f"A tricky red kite flies {FIX}.")
    state = search(FAULTY, script, search__restate=False)
    assert [c.rejection for c in state.candidates[1:]] == ["colour: red is new or moved"]
    assert {text for text, _ in script.drawn} == {FAULTY}
    assert state.result.status == "no_gain"


def test_the_agent_can_reject_what_the_exact_checks_pass():
    class Strict(Script):
        def sample(self, request, index):
            return Sample("No") if request.role == "guard" else super().sample(request, index)

    state = search(FAULTY, Strict())
    assert {c.rejection.split(":")[0] for c in state.candidates[1:]} == {"meaning"}


def test_a_judge_without_log_probabilities_works_from_its_words():
    state = search(FAULTY, agent__logprobs=False)
    assert state.answered_by == {"words"}
    assert (state.result.score_before, state.result.score_after) == (0, 1)


def test_a_generator_without_seeds_gets_the_unpaired_test():
    assert search(FAULTY, Script(seeded=False)).result.confirmation.test == "unpaired"


class Mumbling(Script):
    """Has no answer about the images of some texts."""

    def sample(self, request, index):
        if request.role == "answer" and self.about(painted(request.picture)[0]):
            return Sample("Hmm", first_token=(("Hmm", -0.01), ("Yes", -9.0)))
        return super().sample(request, index)


def test_a_malformed_answer_leaves_a_null_score():
    script = Mumbling()
    script.about = lambda text: text != FAULTY and FIX not in text
    state = search(FAULTY, script)
    missing = [score for score in state.scores if score.missing]
    assert {(score.missing, score.value, score.answers) for score in missing} == {
        ("malformed", None, ())
    }
    assert state.result.status == "improved"


@pytest.mark.parametrize("about", [lambda text: True, lambda text: text != FAULTY])
def test_a_prompt_fails_if_nothing_can_be_judged(about):
    script = Mumbling()
    script.about = about
    with pytest.raises(Malformed):
        search(FAULTY, script)


@pytest.mark.parametrize("broken", ["summarize", "restate", "plain caption", "the generator"])
def test_a_fault_in_work_that_the_search_can_do_without_does_not_fail_the_prompt(broken):
    class Patchy(Script):
        def sample(self, request, index):
            hit = request.role == broken or f"Approach: {broken}" in request.turns[-1]
            return Sample("{") if hit else super().sample(request, index)

        async def draw(self, text, seed):
            if broken == "the generator" and text != TWO_FAULTS and FIX not in text:
                raise PromptError("Not this text.")
            return await super().draw(text, seed)

    state = search(TWO_FAULTS, Patchy())
    assert (state.result.status, bool(state.memory)) == ("improved", True)
    assert any(score.missing == "refused" for score in state.scores) == (broken == "the generator")


def test_a_combination_that_the_guard_cannot_judge_is_left_out():
    class Unsure(Script):
        def sample(self, request, index):
            combined = request.role == "guard" and request.turns[-1].count(FIX) == 2
            return Sample("Hmm") if combined else super().sample(request, index)

    assert returned(search(TWO_FAULTS, Unsure(), search__rounds=1)).count(FIX) == 1


class Censored(Script):
    async def draw(self, text, seed):
        if self.blocks(text, seed):
            raise Filtered
        return await super().draw(text, seed)


def test_a_filtered_image_is_recorded_and_not_scored():
    script = Censored()
    script.blocks = lambda text, seed: seed % 2
    state = search(GOOD, script)
    assert {(score.missing, score.value is None) for score in state.scores} == {
        ("filtered", True),
        (None, False),
    }
    assert state.result.score_before > 0.9


def test_a_rewrite_that_trips_the_safety_checker_is_not_accepted():
    script = Censored()
    script.blocks = lambda text, seed: text != FAULTY and seed >= 2**29 and seed % 4 == 0
    assert search(FAULTY, script).result.status == "no_gain"


def test_a_prompt_fails_if_all_its_images_are_filtered():
    script = Censored()
    script.blocks = lambda text, seed: True
    with pytest.raises(Filtered):
        search(GOOD, script)


def test_a_prompt_over_the_limit_fails_before_any_request(script):
    with pytest.raises(TooLong, match="8,001"):
        search("x" * 8_001, script)
    assert not script.requests


def test_a_search_resumed_from_any_checkpoint_ends_the_same():
    judge, saved = by_length([0.1, 0.4, 0.95]), []
    journal = MemoryJournal(lambda state: saved.append(state.model_dump_json()))
    whole = SearchState(prompt=FAULTY)
    asyncio.run(optimize(whole, settings(), Script(p_yes=judge).models(), journal))
    assert len(saved) == 4
    for stored in list(saved):
        state, script = SearchState.model_validate_json(stored), Script(p_yes=judge)
        paid = state.cost.images
        asyncio.run(optimize(state, settings(), script.models(), journal))
        assert (state.result, state.scores) == (whole.result, whole.scores)
        assert paid + len(script.drawn) == whole.cost.images


def test_a_judge_that_is_pure_noise_rarely_finds_an_improvement():
    def noise(text, seed, question):
        return Random(f"{text}{seed}{question}").uniform(0.01, 0.99)

    async def statuses():
        models, chosen = Script(p_yes=noise, keeps_log=False).models(), settings()
        for index in range(1_000):
            state = SearchState(prompt=f"A plain kite, take t{index}.")
            await optimize(state, chosen, models, MemoryJournal())
            yield state.result.status

    async def collect():
        return [status async for status in statuses()]

    found = asyncio.run(collect())
    print({status: found.count(status) for status in set(found)})
    assert found.count("no_gain") > 800
    assert found.count("improved") < 100


def test_each_seat_can_be_another_model():
    seats = {seat: Script(p_yes=faithful) for seat in ("agent", "captioner", "judge", "refiner")}
    models = type(Script().models())(Script(), seats)
    asyncio.run(optimize(SearchState(prompt=FAULTY), settings(), models, MemoryJournal()))
    roles = {seat: {request.role for request in model.requests} for seat, model in seats.items()}
    assert (roles["captioner"], roles["refiner"]) == ({"caption"}, {"refine", "restate"})
    assert {"answer", "explain"} <= roles["judge"] <= {"answer", "explain", "rate"}
