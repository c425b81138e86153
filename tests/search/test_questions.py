import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scripted import Script
from genpilot.search.mentions import mentions, relation_questions
from genpilot.search.restate import notes
from tests.support import search

OBJECTS = ["cats", "cups", "lamp", "woman", "boxes", "glass", "scissors", "cars", "kite", "chats"]


def exact(text):
    plain = mentions(text, OBJECTS)
    return [*(q for mention in plain for q in mention.questions), *relation_questions(text, plain)]


@pytest.mark.parametrize(
    "text",
    [
        "Draw 2 white cups",
        "a pair of white cups, please",
        "Two cups that are white.",
        "we have two cups coloured white at home",
    ],
)
def test_wordings_of_one_request_get_the_same_questions(text):
    assert exact(text) == ["Are there any white cups?", "Are there exactly two white cups?"]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("the sky, an orange kite.", "Is there an orange kite?"),
        ("the sun and a single glass", "Is there exactly one glass?"),
        ("a woman in red", "Is there a woman in red?"),
        ("three cups in blue, yellow and red", "Are there exactly three cups?"),
        ("three cups that are blue and red", "Are there exactly three cups?"),
        ("a red lamp placed under two cups", "Are there two cups above a red lamp?"),
        ("a red lamp right of a blue lamp", "Is there a blue lamp to the left of a red lamp?"),
        ("two cats next to a red lamp", "Are there two cats and a red lamp side by side?"),
        ("two cats touching each other", "Are there exactly two cats?"),
        ("a red lamp over two cups", "Is there a red lamp above two cups?"),
        ("a black cat looking over a red lamp", "Is there a red lamp?"),
        ("a black cat left a red lamp", "Is there a red lamp?"),
        ("a black cat on a mat behind a red lamp", "Is there a red lamp?"),
    ],
)
def test_a_plain_mention_or_relation_is_asked_about(text, last):
    assert exact(text)[-1] == last


@pytest.mark.parametrize(
    "text",
    [
        "twenty two cats",
        "twenty-two cats",
        "f\u0131ve cats",
        "at least three cats",
        "two or three cats",
        "two cats or more",
        "up to five cats",
        "three to five cats",
        "a photo of over five cats",
        "two rows of three cups",
        "two shelves with three cups apiece",
        "the cook holds a spoon in one glass",
        "a bowl instead of a red lamp",
        "An empty room. Negative prompt: a red lamp, two cats",
        "2 chats noirs",
        "a room without two black cats",
        "the Model 5 cars",
        "a 2 year old cat",
        "a red brick wall",
        "a cloud like a black cat",
        "a pair of red scissors",
        "two cats asleep and three cats awake",
        "two cats and some more cats",
        "boxes, each with two cups",
        'a sign that says "two cats"',
        "[two cats|three cups]",
    ],
)
def test_what_is_not_plain_is_left_to_the_agent(text):
    assert exact(text) == []


def asked(prompt, objects, *questions):
    class Agent(Script):
        def say(self, request, turn, random):
            if request.role == "decompose":
                return {"segments": [prompt], "objects": objects}
            if request.role == "question":
                return {"questions": [{"question": q, "aspect": "attribute"} for q in questions]}
            return super().say(request, turn, random)

    return search(prompt, Agent())


def test_exact_questions_replace_the_agents_muddled_ones_and_the_rest_stay():
    state = asked(
        "3 blue cups, 1 yellow cup, steaming, oil painting, 4k",
        ["cups"],
        "Are there exactly three yellow cups?",
        "Is there three blue cups?",
        "Are the cups steaming?",
        "Is this an oil painting?",
        "Is there 4k resolution?",
    )
    assert [question.text for question in state.questions] == [
        "Are there any blue cups?",
        "Are there exactly three blue cups?",
        "Is there a yellow cup?",
        "Is there exactly one yellow cup?",
        "Are the cups steaming?",
        "Is this an oil painting?",
    ]
    assert notes(state.questions) == [
        "three blue cups",
        "a yellow cup",
        "the cups steaming",
        "an oil painting",
    ]


def test_a_question_on_a_colour_that_no_mention_holds_stays():
    state = asked("two cats, one black and one white", ["cats"], "Is there a black cat?")
    assert state.questions[-1].text == "Is there a black cat?"


def test_a_question_that_turns_a_relation_round_is_replaced():
    prompt = "a red lamp above a blue cup"
    state = asked(prompt, ["lamp", "cup"], "Is the cup above the lamp?")
    assert notes(state.questions) == [prompt]


def test_an_object_that_the_agent_overlooks_is_checked_and_guarded():
    state = asked(
        "a mural showing three red kites", ["mural"], "Is there a mural?", "Are there kites?"
    )
    assert state.objects == ["mural", "kites"]
    assert notes(state.questions) == ["three red kites", "a mural"]


def test_a_thing_that_the_agent_neither_lists_nor_asks_about_is_no_object():
    state = asked("a cat, taken with a black phone", ["cat"], "Is there a cat?")
    assert (state.objects, notes(state.questions)) == (["cat"], ["a cat"])


@pytest.mark.parametrize(
    ("prompt", "objects", "question"),
    [
        ("a red apple in a white bowl", ["apple", "bowl"], "Is the apple in the bowl?"),
        ("a white cat with a red hat", ["cat", "hat"], "Is there a cat with a hat?"),
        ("a 4k monitor on a desk", ["monitor", "desk"], "Is there a 4k monitor?"),
    ],
)
def test_a_question_that_says_more_than_the_mentions_stays(prompt, objects, question):
    assert asked(prompt, objects, question).questions[-1].text == question


def test_each_of_two_relations_has_a_question():
    prompt = "a red cup under a blue lamp and a black cat jumping over a white box"
    questions = "Is the cup under the lamp?", "Is the cat jumping over the box?"
    state = asked(prompt, ["cup", "lamp", "cat", "box"], *questions)
    assert "a blue lamp above a red cup" in notes(state.questions)


def test_an_exact_question_belongs_to_the_segment_of_its_mention():
    state = search(
        "A red car is parked by the hotel's entrance. Many guests walk along a red carpet to the doors."
    )
    assert {q.segment for q in state.questions if q.text == "Is there a red car?"} == {0}


WORDS = "a an two 3 pair of red in that is colored cat cats lamp above of next to and , .".split()


@given(st.lists(st.sampled_from(WORDS)).map(" ".join) | st.text())
def test_any_text_can_be_read(text):
    assert all(question.endswith("?") for question in exact(text))
