"""The playbook's estimator, on lessons whose truth is known."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from genpilot.configs.settings import SearchSettings
from genpilot.records import Lesson, Tally
from genpilot.search.playbook.fit import fit
from genpilot.search.playbook.model import LEVELS, level
from genpilot.search.playbook.start import carried, starting_playbook

OPTIONS = SearchSettings()
START = starting_playbook(OPTIONS)


def lessons(effects, sharpness=3.0, questions=1_500):
    """As a search gathers them: only a failure is reworded, and only a success is drawn again."""
    random = np.random.default_rng(0)

    def answers(logit, images):
        right = random.random(images) < expit(logit)
        return expit(sharpness * (2.4 * right - 0.8 + random.normal(size=images)))

    def tally(tactic, p_yes):
        return Tally(tactic, tuple(np.bincount(list(map(level, p_yes)), minlength=LEVELS).tolist()))

    for logit in random.normal(2, 2.3, questions):
        tallies = [tally(None, first := answers(logit, 3))]
        for tactic, effect in effects.items() if first.mean() < 0.6 else ():
            reworded = logit + effect + random.normal()
            tried = answers(reworded, 1)
            tallies.append(tally(tactic, [*tried, *answers(reworded, 4 * (tried[0] > 0.5))]))
        yield Lesson(kind="count", tallies=tuple(tallies))


@pytest.mark.parametrize("sharpness", [0.7, 3, 1_000], ids=["timid", "usual", "yes or no"])
def test_effects_are_learned_despite_the_searchs_own_selection(sharpness):
    truth = {"good": 1.5, "idle": 0, "bad": -1.5}
    chapter = fit(START, list(lessons(truth, sharpness))).kinds["count"]
    good, idle, bad = (chapter.effect(tactic) for tactic in truth)
    assert bad.interval[1] < 0 < good.interval[0]
    assert abs(idle.mean) < 3 * idle.error
    assert (good.mean, bad.mean) == pytest.approx((1.5, -1.5), abs=0.6)


@pytest.fixture(scope="module")
def learned():
    return fit(START, list(lessons({"good": 1.5, "also good": 1.0})))


def test_what_was_never_tried_stays_in_doubt(learned):
    known = learned.kinds["count"].effect("good")
    assert learned.kinds["count"].effect("new").error > 1.5 * known.error
    assert learned.kinds["style"].effect("good").error > 1.5 * known.error


def test_on_other_models_no_tactic_is_believed_to_help(learned):
    same, other = (carried(learned, OPTIONS, alike).kinds["count"] for alike in (True, False))
    assert same.effect("good").interval[0] > 0
    assert other.effect("also good").mean < other.effect("good").mean < 0.2
    assert (same.questions, other.questions) == (1_500, 0)


def test_a_generators_own_swings_are_not_put_down_to_the_judge():
    """SmolVLM-500M's answers on the shapes model, where wording decides nearly everything."""
    lines = Path(__file__).with_name("timid_judge.jsonl").read_text().splitlines()
    start = starting_playbook(SearchSettings(threshold=0.55))
    traits = fit(start, list(map(Lesson.model_validate_json, lines))).kinds["object"].traits
    assert traits.wording > 2
