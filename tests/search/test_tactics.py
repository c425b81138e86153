from typing import get_args

import pytest

from benchmarks.scripted import Script
from genpilot import UsageError
from genpilot.agents.roles import TACTICS
from genpilot.records import Kind
from genpilot.search.parts import check_search
from tests.support import (
    FAULTY,
    GOOD,
    TWO_FAULTS,
    Unhelped,
    requests_of,
    returned,
    search,
    settings,
)


class Typed(Unhelped):
    """`kinds` has the kind of the question about each subject."""

    def __init__(self, kinds, **options):
        super().__init__(**options)
        self.kinds = kinds

    def say(self, request, turn, random):
        said = super().say(request, turn, random)
        for row in said["requirements"] if request.role == "question" else ():
            row["kind"] = self.kinds.get(row["question"].split()[2], "object")
        return said


@pytest.mark.parametrize("kind", get_args(Kind))
def test_a_fault_gets_the_tactics_of_its_kind_first_and_no_other_kinds(kind):
    script = Typed({"kite": kind}, p_yes=lambda *_: 0.1)
    used = [TACTICS[candidate.tactic] for candidate in search(FAULTY, script).candidates[1:]]
    assert kind in used[0].kinds
    assert all(kind in tactic.kinds for tactic in used if tactic.kinds)
    assert any(not tactic.kinds for tactic in used)
    assert any(used[0].instruction in r.turns[-1] for r in requests_of(script, "refine"))


def test_one_candidate_repairs_several_segments_each_by_its_own_tactic():
    state = search(
        TWO_FAULTS,
        Typed(
            {"kite": "count", "horse": "absence"},
            p_yes=lambda t, s, q: 0.97 if "lake" in q else 0.1,
        ),
    )
    several, whole = state.candidates[1:3]
    assert [(edit.segment, edit.tactic) for edit in several.edits] == [
        (0, "spell the number"),
        (2, "describe what is there"),
    ]
    assert several.text == f"{several.edits[0].text} {GOOD} {several.edits[1].text}"
    assert [(edit.segment, edit.tactic, edit.text) for edit in whole.edits] == [
        (None, "caption", whole.text)
    ]


def test_after_a_rewrite_of_the_whole_its_text_is_edited_whole():
    def one_fix(text, random):
        return text.replace("tricky", "calm", 1) if GOOD in text else text

    state = search(TWO_FAULTS, Script(propose=one_fix))
    assert (state.best.parent, returned(state)) == (1, TWO_FAULTS.replace("tricky", "calm"))


def test_a_later_round_begins_with_the_tactics_not_yet_tried():
    script = Typed({"kite": "count"}, p_yes=lambda *_: 0.1)
    state = search(FAULTY, script, search__candidates=3, search__rounds=2, search__mean_images=50)
    tactics = [candidate.tactic for candidate in state.candidates[1:]]
    assert len(tactics) == len(set(tactics)) == 6


def test_a_users_tactic_goes_first():
    mine = {"top down": {"kinds": ["attribute"], "instruction": "Show it from above."}}
    script = Unhelped()
    assert search(FAULTY, script, search__tactics=mine).candidates[1].tactic == "top down"
    assert any("Show it from above." in r.turns[-1] for r in requests_of(script, "refine"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"search__only_tactics": ["captoin"]}, "names 'captoin'. The tactics are"),
        ({"search__only_tactics": ["caption"], "search__add_detail": False}, "adds detail"),
        ({"search__only_instructions": ["long"]}, "names 'long'. The instructions are"),
        ({"search__instructions": {"caption": "Write one."}}, "names two ways of rewriting"),
        ({"search__max_images": 4}, "at least 5"),
        ({"search__max_images": 9, "search__policy": "paper"}, "at least 11"),
        ({"search__mean_images": 2}, "at least 3"),
        ({"search__mean_images": 9, "search__policy": "paper"}, "no effect under the policy paper"),
        ({"search__rounds": 9, "search__policy": "rewrite"}, "search.rounds has no effect"),
        ({"search__instruction": "{prompt}"}, "set search.policy to rewrite"),
        ({"search__accept": "confirmed"}, "no longer a setting. Choose with search.policy"),
        ({"search__max_risk": 0.05}, "raise search.loss_weight"),
    ],
)
def test_settings_that_the_parts_cannot_work_with_are_refused(values, message):
    with pytest.raises(UsageError, match=message):
        check_search(settings(**values))


def test_a_whole_tactic_beside_tactics_of_other_kinds_still_writes():
    values = {"search__only_tactics": ["caption", "arrange"]}
    assert {c.tactic for c in search(TWO_FAULTS, Unhelped(), **values).candidates[1:]} == {
        "caption"
    }


@pytest.mark.parametrize("policy", ["paper", "confirmed", "rewrite-once", "best-of-n"])
def test_a_models_preset_goes_with_any_policy(policy):
    for presets in (("demo", policy), (policy, "demo")):
        check_search(settings(*presets))
