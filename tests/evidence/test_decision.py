import numpy as np
import pytest

from genpilot.evidence.decision import Preferences, rank
from genpilot.evidence.model import Model
from genpilot.evidence.parameters import Parameters
from genpilot.evidence.posterior import Evidence
from genpilot.evidence.spending import Limits, Outline, images_by_threshold
from tests.evidence.test_posterior import MODEL, NO, YES, evidence

USUAL = Preferences(loss_weight=2, min_gain=0.01)


def ranked(found, preferences=USUAL, allowed=None):
    allowed = np.ones(len(found.counts), bool) if allowed is None else np.array(allowed)
    return rank(MODEL, found, preferences, allowed)


def test_a_rewrite_that_passes_where_the_original_fails_leads():
    ranking = ranked(evidence((0, 3), (3, 0), (0, 1)))
    assert (ranking.leader, ranking.gain[0], ranking.p_better[0]) == (1, 0, 0)
    assert ranking.gain[1] > max(0.2, ranking.gain[2])
    assert ranking.p_better[1] > 0.8


def test_a_text_cannot_lead_until_it_is_drawn_so_it_is_drawn_next():
    ranking = ranked(evidence((0, 3), (0, 0)))
    assert (ranking.leader, ranking.value.argmax()) == (0, 1)
    assert ranking.value[1] >= ranking.utility[1] > 0


def test_a_text_that_is_not_allowed_neither_leads_nor_is_drawn():
    ranking = ranked(evidence((0, 3), (3, 0)), allowed=[True, False])
    assert (ranking.leader, ranking.value[1]) == (0, 0)


@pytest.mark.parametrize(
    ("preferences", "leader"),
    [(Preferences(1, 0), 1), (Preferences(9, 0), 0), (Preferences(1, 0.3), 0)],
)
def test_the_loss_weight_and_the_least_gain_decide_a_close_call(preferences, leader):
    assert ranked(evidence((2, 2), (2, 2)), preferences).leader == leader


@pytest.mark.parametrize(("error", "leader"), [(0.2, 1), (1.1, 0)])
def test_where_both_texts_fail_a_rewrite_leads_only_if_its_arm_is_known_to_help(error, leader):
    model = Model(Parameters(), effects=np.array([1.0]), errors=np.array([error]))
    ranking = rank(model, evidence((0, 1), (0, 1)), Preferences(1, 0), np.ones(2, bool))
    assert (ranking.utility[1] > 0, ranking.leader) == (True, leader)


def test_one_requirement_is_not_traded_for_another():
    found = Evidence.joined([evidence((0, 6), (6, 0)), evidence((6, 0), (0, 6))])
    assert ranked(found).leader == 0


def test_an_original_that_never_fails_is_checked_and_then_kept():
    once, often = (ranked(evidence((passes, 0), (3, 0))) for passes in (1, 3))
    assert (once.leader, once.value.argmax()) == (1, 0)
    assert (often.leader, often.value.max()) == (0, 0)


def test_an_image_is_worth_less_the_clearer_the_choice():
    values = [ranked(evidence((0, images), (images, 0))).value.max() for images in (2, 4, 12)]
    assert values == sorted(values, reverse=True)
    assert values[-1] < 0.005


def test_a_judge_that_sees_nothing_makes_an_image_worthless():
    found, allowed = evidence((1, 1), (1, 1)), np.ones(2, bool)
    blind = Model(Parameters(separation=0.001), np.zeros(1), np.zeros(1))
    seeing = Model(Parameters(), np.zeros(1), np.zeros(1))
    values = [rank(model, found, USUAL, allowed).value.max() for model in (blind, seeing)]
    assert values[0] < values[1] / 2
    assert found.counts[0, 0, [YES, NO]].tolist() == [1, 1]


def test_imagined_searches_cost_less_at_higher_thresholds_and_where_rewrites_hurt():
    def spending(effect):
        outlines = [Outline(np.full(3, effect), np.full((3, 3), effect))] * 30
        thresholds = np.array([0.01, 0.03, 10])
        return images_by_threshold(MODEL, USUAL, outlines, thresholds, Limits(12, 4))

    helpful, harmful = spending(1), spending(2)
    assert (np.diff(helpful) <= 0).all()
    assert (helpful[:, 0].max(), helpful[:, -1].max()) == (12, 1)
    assert harmful[:, 1].mean() < helpful[:, 1].mean() / 2
