from itertools import product

import numpy as np
import pytest

from genpilot.evidence.model import BIAS_WEIGHTS, CHANCES, LEVELS, UNCHANGED, Model, level_of
from genpilot.evidence.parameters import Parameters
from genpilot.evidence.posterior import Evidence, belief_of, log_likelihood

YES, NO = LEVELS - 1, 0
MODEL = Model(Parameters(), np.array([0.5, -2.0]), np.array([0.3, 0.3]))


def evidence(*texts, effect=1):
    """Of one question. Each text is its numbers of yes and of no; the first is the original."""
    found = Evidence.of_original(1)
    for _ in texts[1:]:
        found = found.with_text(np.array([effect]), 0)
    found.counts[:, 0, [YES, NO]] = texts
    return found


def chances(found, model=MODEL):
    return belief_of(model, found).right.mean(2)[:, 0]


def test_every_table_is_a_distribution():
    assert MODEL.prior.sum() == pytest.approx(1)
    assert MODEL.moves.sum(-1) == pytest.approx(1)
    assert MODEL.answers.sum(-1) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("threshold", [0.55, 0.7])
def test_an_answer_is_a_yes_from_the_threshold_up(threshold):
    levels = level_of([0, threshold - 0.01, threshold + 0.01, 1], threshold)
    assert levels.tolist() == [0, LEVELS // 2 - 1, LEVELS // 2, LEVELS - 1]


def test_the_likelihood_and_the_samples_agree_with_the_plain_sum_over_all_states():
    found = evidence((1, 2), (2, 0), (0, 1))
    found.effects[2], found.parents[2] = UNCHANGED, 1
    own = [
        np.einsum("t,tbl->bl", BIAS_WEIGHTS, (MODEL.answers**counts).prod(-1))
        for counts in found.counts[:, 0]
    ]
    joint = np.einsum(
        "mba,ba,mar,br,mrc,bc->arc",
        *(MODEL.prior, own[0], MODEL.moves[1], own[1], MODEL.moves[UNCHANGED], own[2]),
    )
    means = [joint.sum(axes) @ CHANCES / joint.sum() for axes in ((1, 2), (0, 2), (0, 1))]
    assert log_likelihood(MODEL, found) == pytest.approx([np.log(joint.sum())])
    assert chances(found) == pytest.approx(means, abs=0.02)


def test_the_chances_of_all_possible_answers_add_up_to_one():
    total = 0
    for first, second in product(range(LEVELS), repeat=2):
        found = evidence((0, 0), (0, 0))
        found.counts[[0, 1], 0, [first, second]] = 1
        total += np.exp(log_likelihood(MODEL, found)[0])
    assert total == pytest.approx(1)


def test_more_misses_mean_a_lower_chance_and_no_answer_settles_anything():
    found = [chances(evidence((4 - misses, misses)))[0] for misses in range(5)]
    assert found == sorted(found, reverse=True)
    assert 0.01 < found[-1] < 0.3 < 0.9 < found[0] < 0.999


def test_a_text_that_is_not_drawn_follows_the_original_and_its_effect():
    original, helped = chances(evidence((1, 1), (0, 0)))
    _, hurt = chances(evidence((1, 1), (0, 0), effect=2))
    assert hurt < original < helped


def test_rewrites_that_fail_like_the_original_make_the_next_less_promising():
    alone = chances(evidence((0, 2), (0, 0)))[-1]
    assert chances(evidence((0, 2), (0, 2), (0, 2), (0, 2), (0, 0)))[-1] < alone / 2


def test_a_text_shares_the_evidence_about_words_that_it_left_alone():
    found = evidence((0, 3), (5, 0), (0, 0))
    apart = chances(found)[2]
    found.effects[2], found.parents[2] = UNCHANGED, 1
    assert apart + 0.1 < chances(found)[2] == pytest.approx(chances(found)[1], abs=0.03)


def test_prompts_side_by_side_keep_their_likelihoods():
    prompts = [evidence((1, 0)), evidence((0, 2), (1, 1), (3, 0))]
    together = log_likelihood(MODEL, Evidence.joined(prompts))
    assert together == pytest.approx([log_likelihood(MODEL, own)[0] for own in prompts])


def test_many_images_overflow_nothing():
    assert chances(evidence((0, 100), (100, 0))).round(1).tolist() == [0, 1]


@pytest.mark.parametrize("change", [{"spread": 0}, {"lapse": 1}, {"mean": float("nan")}])
def test_a_parameter_out_of_its_range_is_refused(change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} must lie between"):
        Parameters(**change)
