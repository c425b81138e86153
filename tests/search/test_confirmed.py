"""The race on a fixed schedule, and its significance test."""

import asyncio
from random import Random

import pytest

from benchmarks.scripted import FIX, Script
from genpilot.pipeline.single import MemoryJournal
from genpilot.ports import PromptError, Untested
from genpilot.records import ORIGINAL, SearchState
from genpilot.search.optimize import optimize
from genpilot.search.parts import choose_parts
from genpilot.search.seeds import RANGE
from tests.search.test_faults import Broken, Censored, judging
from tests.support import FAULTY, TWO_FAULTS, by_length, returned, search, settings


def race(prompt, script=None, **values):
    return search(prompt, script, "confirmed", **values)


def test_a_faulty_prompt_is_repaired_and_confirmed():
    state = race(FAULTY)
    assert FIX in returned(state)
    assert (state.result.status, state.result.stop_reason) == ("improved", "passed")
    assert state.result.confirmation.samples == 4
    assert state.result.score_before < 0.1 < 0.9 < state.result.score_after
    assert state.result.fixed_in == (1,)


def test_a_worse_later_round_never_replaces_a_better_one():
    state = race(
        FAULTY, Script(p_yes=by_length([0.1, 0.6, 0.2])), search__max_images=None, search__rounds=9
    )
    assert (state.rounds, state.result.stop_reason) == (3, "stalled")
    assert state.candidates[state.result.candidate].round == 1


def test_a_gain_on_the_search_seeds_alone_is_not_accepted():
    def lucky(text, seed, question):
        return 0.95 if text != FAULTY and seed < 2**29 else 0.1

    state = race(FAULTY, Script(p_yes=lucky))
    assert state.best.id != ORIGINAL
    assert (state.result.status, returned(state)) == ("no_gain", FAULTY)
    assert state.result.score_after == state.result.score_before
    assert state.result.fixed_in == (None,)


REWORDED = "A kite high in the windy autumn sky."


def rewording(original, reworded):
    """A script whose refiner always writes one text, and whose judge gives these scores."""
    scores = {FAULTY: original, REWORDED: reworded}
    return Script(p_yes=lambda text, *_: scores[text], propose=lambda *_: REWORDED)


def test_a_slight_lead_over_the_original_costs_no_confirmation():
    state = race(FAULTY, rewording(0.6, 0.65))
    assert (state.result.status, state.result.confirmation) == ("no_gain", None)
    assert state.result.reason == "No rewrite came out ahead: 1 scored, and 0 refused by the guard."


@pytest.mark.parametrize(
    ("original", "reworded", "status"),
    [(0.2, 0.36, "no_gain"), (0.2, 0.45, "improved"), (0.55, 0.74, "improved")],
)
def test_a_small_gain_counts_only_if_it_fixes_a_question(original, reworded, status):
    state = race(FAULTY, rewording(original, reworded))
    assert state.result.confirmation.p_value < 0.05 / 3
    assert state.result.status == status


def test_small_steps_from_a_low_score_add_up():
    state = race(FAULTY, Script(p_yes=by_length([0.01, 0.06, 0.95])))
    assert (state.rounds, state.result.status) == (2, "improved")


def test_the_search_ends_when_no_sample_could_win():
    state = race(FAULTY, rewording(0.1, 0.6), search__head_start=2)
    assert (state.rounds, state.result.stop_reason, returned(state)) == (1, "stalled", REWORDED)


def test_rivals_share_seeds_and_losers_drop_out():
    state = race(FAULTY)
    seeds = [score.seed for score in state.judged(ORIGINAL)]
    runs = [[s.seed for s in state.judged(c.id)] for c in state.candidates[1:] if not c.rejection]
    assert all(run == seeds[: len(run)] for run in runs)
    assert {1, 4} <= set(map(len, runs))
    assert not set(seeds) & {score.seed for score in state.judged(ORIGINAL, "confirmation")}


@pytest.mark.parametrize("budget", [32, 33, 37, 45, 64])
def test_the_image_budget_holds_and_leaves_room_to_confirm(budget):
    def creeping(text, seed, question):
        return 0.1 + 0.02 * text.count(",") + Random(f"{text}{seed}").uniform(0, 0.3)

    values = {"search__max_images": budget, "search__patience": 9, "search__rounds": 9}
    state = race(TWO_FAULTS, Script(p_yes=creeping), **values)
    assert state.result.stop_reason == "budget"
    assert 4 < sum(score.purpose == "search" for score in state.scores) <= budget - 24
    assert (
        state.cost.images
        <= choose_parts(settings("confirmed", **values)).policy.most_images
        == budget
    )


def test_an_ended_token_budget_still_confirms():
    script = Script(p_yes=by_length([0.1, 0.4, 0.5, 0.6]))
    state = race(FAULTY, script, search__max_tokens=6_000)
    assert state.result.stop_reason == "budget"
    assert state.result.confirmation.passed
    assert state.cost.tokens - state.cost.cached_tokens <= 6_000


def test_a_generator_without_seeds_gets_the_unpaired_test():
    assert race(FAULTY, Script(seeded=False)).result.confirmation.test == "unpaired"


def test_a_judge_that_is_pure_noise_rarely_finds_an_improvement():
    def noise(text, seed, question):
        return Random(f"{text}{seed}{question}").uniform(0.01, 0.99)

    async def statuses():
        models, chosen = Script(p_yes=noise, keeps_log=False).models(), settings("confirmed")
        for index in range(300):
            state = SearchState(prompt=f"A plain kite, take t{index}.")
            await optimize(state, chosen, models, MemoryJournal())
            yield state.result.status

    async def collect():
        return [status async for status in statuses()]

    found = asyncio.run(collect())
    assert found.count("no_gain") > 240
    assert found.count("improved") < 30


def in_confirmation(text, seed):
    return text != FAULTY and seed >= RANGE


@pytest.mark.parametrize(
    "script",
    [
        Broken(judging(in_confirmation)),
        Broken(judging(in_confirmation), refusing=True),
        Broken(
            judging(lambda text, seed: seed >= RANGE and seed % 4), p_yes=by_length([0.1, 0.3, 0.1])
        ),
        Censored(in_confirmation, PromptError),
        Censored(in_confirmation),
    ],
)
def test_a_winner_that_could_not_be_tested_is_a_failure(script):
    with pytest.raises(Untested):
        race(FAULTY, script)


def test_a_rewrite_that_trips_the_safety_checker_is_not_accepted():
    script = Censored(lambda text, seed: in_confirmation(text, seed) and seed % 4 == 0)
    assert race(FAULTY, script).result.status == "no_gain"
