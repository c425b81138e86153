"""A model's fault costs as little as it can, and never passes for a result."""

import pytest

from benchmarks.scripted import FIX, Script, painted
from genpilot.ports import Filtered, Malformed, PromptError, Sample, Untested
from tests.support import FAULTY, GOOD, Unhelped, one_at_a_time, returned, search


class Broken(Script):
    """It talks nonsense, or with `refusing` declines, when `hits` a request."""

    def __init__(self, hits, refusing=False, **options):
        super().__init__(**options)
        self.hits, self.refusing = hits, refusing

    def sample(self, request, index):
        if not self.hits(request):
            return super().sample(request, index)
        if self.refusing:
            raise PromptError("The model refused.")
        return Sample("", first_token=(("Hmm", -0.01), ("Yes", -9.0)))


class Censored(Script):
    def __init__(self, blocks, fault=Filtered):
        super().__init__()
        self.blocks, self.fault = blocks, fault

    async def draw(self, text, seed, frame=None):
        if self.blocks(text, seed):
            raise self.fault
        return await super().draw(text, seed)


def judging(about):
    return lambda request: request.role == "answer" and about(*painted(request.picture))


@pytest.mark.parametrize("refusing", [False, True])
@pytest.mark.parametrize("role", ["caption", "compare", "explain", "integrate"])
def test_a_fault_in_work_that_the_search_can_do_without_does_not_fail_the_prompt(role, refusing):
    script = Broken(lambda r: r.role == role, refusing, p_yes=one_at_a_time, questions=2)
    state = search(FAULTY, script)
    assert any(request.role == role for request in script.requests)
    assert (state.result.status, len(state.errors), bool(state.memory)) == ("improved", 2, True)


def test_a_fault_of_the_papers_summary_leaves_the_counts_in_its_place():
    state = search(
        FAULTY,
        Broken(lambda r: r.role == "summarize", p_yes=lambda *_: 0.1),
        "paper",
        search__rounds=1,
    )
    assert state.memory[0].summary == "“Is the kite visible?” failed in 2 of 2 images."


def test_a_tactic_that_fails_leaves_the_others():
    def hits(request):
        return "Tactic, own sentence" in request.turns[-1]

    class Stumbling(Broken, Unhelped):
        pass

    script = Stumbling(hits)
    assert search(FAULTY, script).result.status == "improved"
    assert any(map(hits, script.requests))


@pytest.mark.parametrize("refusing", [False, True])
@pytest.mark.parametrize("role", ["refine", "guard"])
def test_after_a_late_fault_the_leader_so_far_is_still_weighed(role, refusing):
    def late(request):
        return request.role == role and any(r.role == "integrate" for r in script.requests)

    script = Broken(late, refusing, p_yes=one_at_a_time, questions=2)
    result = search(FAULTY, script).result
    assert (result.candidate, result.stop_reason, result.score_after) == (1, "fault", 0.5)


@pytest.mark.parametrize("role", ["rewrite", "guard"])
def test_a_prompt_fails_if_no_rewrite_could_be_tried(role):
    with pytest.raises(Malformed):
        search(FAULTY, Broken(lambda request: request.role == role))


@pytest.mark.parametrize("about", [lambda *_: True, lambda text, _: text != FAULTY])
def test_a_prompt_fails_if_nothing_can_be_judged(about):
    with pytest.raises((Malformed, Untested), match=r"unusable|malformed"):
        search(FAULTY, Broken(judging(about)))


def test_rewrites_that_could_not_be_scored_are_named_in_the_reason():
    result = search(FAULTY, Broken(judging(lambda text, _: FIX in text))).result
    assert "more could be scored" in result.reason


def first_rewrite():
    """A test that holds only for the first rewrite that it is asked about."""
    seen = {FAULTY: 0}
    return lambda text, _: seen.setdefault(text, len(seen)) == 1


def test_a_malformed_answer_leaves_a_null_score():
    state = search(FAULTY, Broken(judging(first_rewrite())))
    missing = {(s.missing, s.value, s.answers) for s in state.scores if s.missing}
    assert (missing, state.result.status) == ({("malformed", None, ())}, "improved")


def test_a_text_that_the_generator_refuses_leaves_the_others():
    state = search(FAULTY, Censored(first_rewrite(), PromptError))
    assert "refused" in {score.missing for score in state.scores}
    assert FIX in returned(state)


def test_a_filtered_image_is_recorded_and_not_scored():
    state = search(GOOD, Censored(lambda text, seed: seed % 2))
    assert {(s.missing, s.value is None) for s in state.scores} == {
        ("filtered", True),
        (None, False),
    }
    assert state.result.score_before > 0.9


def test_a_prompt_fails_if_all_its_images_are_filtered():
    with pytest.raises(Filtered):
        search(GOOD, Censored(lambda text, seed: True))
