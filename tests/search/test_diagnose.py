import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scripted import Script, field_of
from genpilot.agents.roles import PATTERNS
from genpilot.search.segments import segments_of, splice
from tests.support import FAULTY, GOOD, search


class Observant(Script):
    """Its caption branch reports `quote`, and asks `asks` about it."""

    quote, asks, same_as = "snowy mountains", "Is the summit snowy?", 0

    def say(self, request, turn, random):
        if request.role == "compare":
            return {"differences": [{"quote": self.quote, "explanation": "No snow."}]}
        if request.role == "question" and field_of(turn, "Text") == self.quote:
            return {"questions": [{"question": self.asks, "aspect": "background"}]}
        if request.role == "map":
            return {"segment": 2}
        if request.role == "integrate":
            label = {"explanation": "No snow.", "pattern": "season", "same_as": self.same_as}
            return {"errors": [label] * turn.count(" No, by the ")}
        return super().say(request, turn, random)


def failing(*words):
    return lambda text, seed, question: 0.1 if any(word in question for word in words) else 0.9


def test_an_error_found_only_by_the_caption_adds_its_own_question():
    script = Observant(p_yes=failing("summit"))
    state = search(f"{FAULTY} {GOOD}", script)
    (error,) = state.errors
    question = state.questions[error.question]
    assert (error.branch, error.pattern) == ("caption", "season")
    assert (question.text, question.segment) == (script.asks, 1)
    assert all(len(score.answers) == 3 for score in state.scores)
    refine = next(request for request in script.requests if request.role == "refine")
    assert PATTERNS["season"] in refine.turns[-1]


def test_an_error_whose_question_passes_is_dropped():
    state = search(GOOD, Observant())
    assert (state.errors, len(state.questions), state.result.status) == ([], 1, "already_good")


def test_a_difference_that_does_not_quote_the_prompt_is_dropped():
    script = Observant(p_yes=failing("summit"))
    script.quote = "a purple yeti"
    assert search(GOOD, script).errors == []


def test_an_error_found_by_both_branches_is_counted_once():
    script = Observant(p_yes=failing("summit", "lake"))
    script.same_as = 1
    state = search(GOOD, script)
    assert ([error.branch for error in state.errors], len(state.questions)) == (["both"], 1)


def test_the_mapping_agent_places_words_that_several_segments_hold():
    script = Observant(p_yes=failing("summit"))
    script.quote = "the"
    state = search(f"{FAULTY} {GOOD}", script)
    assert state.questions[state.errors[0].question].segment == 1


def test_a_question_about_a_colour_that_was_never_asked_for_is_dropped():
    script = Observant(p_yes=failing("green"))
    script.asks = "Is the lake green?"
    assert all("green" not in question.text for question in search(GOOD, script).questions)


def test_there_are_35_patterns_and_other():
    assert len(PATTERNS) == len(set(PATTERNS.values())) == 36


@pytest.mark.parametrize("pieces", [["kite", "A calm lake"], ["a paraphrase"], [GOOD, FAULTY]])
def test_segments_cover_the_prompt_whatever_the_agent_says(pieces):
    assert [s.text for s in segments_of(f" {FAULTY}\n{GOOD} ", pieces)] == [FAULTY, GOOD]


@given(st.text("ab .\n猫。", min_size=1, max_size=600).filter(str.strip), st.lists(st.text("ab ")))
def test_segments_are_exact_spans_and_splice_back_to_the_prompt(prompt, pieces):
    segments = segments_of(prompt, pieces)
    texts = [segment.text for segment in segments]
    assert 1 <= len(segments) <= 8
    assert texts == [prompt[segment.start : segment.end] for segment in segments]
    assert "".join("".join(texts).split()) == "".join(prompt.split())
    assert splice(prompt, segments, texts) == prompt


def test_a_splice_keeps_the_mark_between_segments():
    prompt = f"{FAULTY} {GOOD}"
    assert splice(prompt, segments_of(prompt, []), ["A kite", GOOD]) == f"A kite. {GOOD}"
