from typing import get_args

import pytest

from benchmarks.scripted import FIX, Script, field_of
from genpilot import UsageError
from genpilot.agents.roles import TACTICS
from genpilot.records import Kind
from genpilot.search.parts import check_search
from tests.support import FAULTY, GOOD, TWO_FAULTS, requests_of, returned, search, settings


class Typed(Script):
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
@pytest.mark.parametrize("preset", [(), ("confirmed",)])
def test_a_fault_gets_the_tactics_of_its_kind_first_and_no_other_kinds(kind, preset):
    script = Typed({"kite": kind})
    used = [
        TACTICS[candidate.tactic] for candidate in search(FAULTY, script, *preset).candidates[1:]
    ]
    assert kind in used[0].kinds
    assert all(kind in tactic.kinds for tactic in used if tactic.kinds)
    assert any(not tactic.kinds for tactic in used)
    assert any(used[0].instruction in r.turns[-1] for r in requests_of(script, "refine"))


def test_one_candidate_repairs_several_segments_each_by_its_own_tactic():
    state = search(TWO_FAULTS, Typed({"kite": "count", "horse": "absence"}), "confirmed")
    several, whole = state.candidates[1:3]
    assert [(edit.segment, edit.tactic) for edit in several.edits] == [
        (0, "spell the number"),
        (2, "describe what is there"),
    ]
    assert several.text == f"{several.edits[0].text} {GOOD} {several.edits[1].text}"
    assert [(edit.segment, edit.tactic, edit.text) for edit in whole.edits] == [
        (None, "caption", whole.text)
    ]


@pytest.mark.parametrize("preset", [(), ("confirmed",)])
def test_the_best_edit_of_each_segment_is_combined(preset):
    class Halves(Script):
        def say(self, request, turn, random):
            if request.role != "refine":
                return super().say(request, turn, random)
            text = field_of(turn, "Text")
            works = ("kite" in text) == ("Tactic, own sentence" in turn)
            return {"text": f"{text[:-1]}, {FIX if works else 'softly'}."}

    values = {"search__only_tactics": ["own sentence", "pattern advice"], "search__rounds": 1}
    state = search(TWO_FAULTS, Halves(), *preset, **values)
    assert state.best.text.count(FIX) == 2
    assert returned(state) == state.best.text
    assert preset == () or state.best.proposer == "combination"


def test_after_a_rewrite_of_the_whole_its_text_is_edited_whole():
    def one_fix(text, random):
        return text.replace("tricky", "calm", 1) if GOOD in text else text

    state = search(TWO_FAULTS, Script(propose=one_fix))
    assert (state.rounds, returned(state)) == (2, TWO_FAULTS.replace("tricky", "calm"))


def test_a_later_round_begins_with_the_tactics_not_yet_tried():
    script = Typed({"kite": "count"}, p_yes=lambda *_: 0.1)
    state = search(FAULTY, script, "confirmed", search__candidates=3, search__rounds=2)
    tactics = [candidate.tactic for candidate in state.candidates[1:]]
    assert len(tactics) == len(set(tactics)) == 6


def test_a_users_tactic_goes_first():
    mine = {"top down": {"kinds": ["attribute"], "instruction": "Show it from above."}}
    script = Script()
    assert search(FAULTY, script, search__tactics=mine).candidates[1].tactic == "top down"
    assert any("Show it from above." in r.turns[-1] for r in requests_of(script, "refine"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"search__only_tactics": ["captoin"]}, "names 'captoin'. The tactics are"),
        ({"search__only_tactics": ["caption"], "search__add_detail": False}, "adds detail"),
        ({"search__max_images": 8}, "at least 9"),
        ({"search__max_images": 9, "search__accept": "confirmed"}, "at least 32"),
        ({"search__mean_images": 4}, "at least 5"),
        ({"search__mean_images": 9, "search__accept": "higher"}, "only for the default search"),
        ({"search__instruction": "{prompt}"}, "only for the method rewrite"),
    ],
)
def test_settings_that_the_parts_cannot_work_with_are_refused(values, message):
    with pytest.raises(UsageError, match=message):
        check_search(settings(**values))


def test_a_whole_tactic_beside_tactics_of_other_kinds_still_writes():
    values = {"search__only_tactics": ["caption", "arrange"]}
    assert {c.tactic for c in search(TWO_FAULTS, **values).candidates[1:]} == {"caption"}
