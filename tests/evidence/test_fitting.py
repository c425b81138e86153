"""The fit, on answers that are drawn without the model's own tables."""

import numpy as np
import pytest
from scipy.special import expit

from genpilot.evidence.fitting import Estimate, fit
from genpilot.evidence.intervals import catalog_mean, mean_of
from genpilot.evidence.model import LEVELS, level_of
from genpilot.evidence.posterior import Evidence

AIMED = np.array([[True, True], [False, False]])
START = Estimate.unmeasured(AIMED)


def pilot(effects, separation=2.5, text_bias=0.3, sharpness=2.5, questions=700):
    """Two images of the original and of each arm. `effects` is by arm and kind."""
    random = np.random.default_rng(0)
    kinds = random.integers(2, size=questions)
    found = Evidence.of_original(questions)
    for arm in range(2):
        found = found.with_text(START.numbers(arm, kinds), 0)
    logits = np.tile(2 + 2.3 * random.normal(size=questions), (3, 1))
    logits[1:] += np.array(effects)[:, kinds] + random.normal(size=(2, questions))
    bias = 0.4 * random.normal(size=questions) + text_bias * random.normal(size=logits.shape)
    for _ in range(2):
        right = random.random(logits.shape) < expit(logits)
        sensed = separation * (right - 0.5) + bias + random.normal(size=logits.shape)
        found.counts[...] += np.eye(LEVELS)[level_of(expit(sharpness * sensed), 0.5)]
    return found


@pytest.mark.parametrize("sharpness", [2.5, 1e9], ids=["probabilities", "yes or no"])
def test_it_finds_which_arm_helps_which_kind(sharpness):
    effects = [[1.5, -1], [-1, -1]]
    found = fit(pilot(effects, sharpness=sharpness), START, AIMED)
    assert found.effects == pytest.approx(np.array(effects), abs=0.6)
    assert (found.errors < 0.5).all()
    assert found.parameters.mean == pytest.approx(2, abs=0.7)


def test_it_finds_no_effect_where_there_is_none():
    found = fit(pilot([[0, 0], [0, 0]]), START, AIMED)
    assert (np.abs(found.effects) < 2.5 * found.errors).all()


def test_a_weak_judge_is_not_taken_for_a_good_one():
    weak, good = (fit(pilot([[0, 0], [0, 0]], own), START, AIMED) for own in (0.8, 2.5))
    assert weak.parameters.separation < 1.4 < 2 < good.parameters.separation
    assert (weak.errors > good.errors).all()


def test_a_judge_that_goes_by_the_text_is_not_taken_for_wording_that_matters():
    found = fit(pilot([[0, 0], [0, 0]], text_bias=1.8), START, AIMED).parameters
    assert (found.text_bias > 1.3, found.wording < 1.6) == (True, True)


def test_with_no_answers_it_stays_at_its_start():
    found = fit(Evidence.of_original(1), START, AIMED)
    assert found.effects == pytest.approx(START.effects, abs=0.01)
    assert found.errors == pytest.approx(START.errors, abs=0.01)


def test_values_that_happen_to_agree_are_no_certainty():
    (few, _), (many, _) = (mean_of([1] * count).interval() for count in (2, 50))
    assert few < 0 < 0.95 < many < 1


@pytest.mark.parametrize(("sampled", "seeds"), [(8, 2), (30, 2), (60, 1), (20, 3)])
def test_an_interval_holds_the_catalogs_mean_nineteen_times_in_twenty(sampled, seeds):
    random, held, catalog = np.random.default_rng(0), [], sampled if seeds == 2 else 300
    for _ in range(400):
        chances = random.beta(0.6, 0.4, catalog)
        sample = random.binomial(3, chances[:sampled, None], (sampled, seeds)) / 3
        low, high = catalog_mean(sample.tolist(), [catalog / sampled] * sampled).interval()
        held.append(low <= chances.mean() <= high)
    assert 0.92 <= np.mean(held) <= 0.995
