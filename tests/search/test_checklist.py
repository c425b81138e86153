import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scripted import FIX, Script, field_of
from genpilot.search.diagnosis.segments import passages_of, segments_of, splice
from tests.support import FAULTY, GOOD, Unhelped, requests_of, returned, search

TEXTS = st.text("ab .,!?\n猫。、؟İ", min_size=1, max_size=600).filter(str.strip)


class Reading(Unhelped):
    """Its checklist is `rows` of span, kind, question and parents' ids. The ids count in tens."""

    def __init__(self, *rows, **options):
        super().__init__(**options)
        self.rows = rows

    def say(self, request, turn, random):
        if request.role != "question":
            return super().say(request, turn, random)
        names = "span", "kind", "question", "parents"
        rows = [dict(zip(names, row, strict=True)) for row in self.rows]
        return {"requirements": [row | {"id": 10 * n} for n, row in enumerate(rows, 1)]}


KITE = (
    ("kite", "object", "Is there a kite?", []),
    ("tricky kite", "attribute", "Is the kite tricky?", [10]),
    ("flies high", "relation", "Is the tricky kite high?", [20]),
)


def faults(state):
    return [state.questions[error.question].text for error in state.errors]


def test_a_question_whose_parent_fails_is_no_second_fault():
    script = Reading(*KITE, p_yes=lambda text, *_: 0.9 if FIX in text else 0.1)
    state = search(FAULTY, script)
    assert faults(state) == ["Is there a kite?"]
    assert len(requests_of(script, "explain")) == 1
    failed = requests_of(script, "refine")[0].turns[-1].partition("worst first:")[2]
    assert ("Is there a kite?" in failed, "Is the kite tricky?" in failed) == (True, False)


def test_a_parent_that_is_only_in_doubt_hides_no_fault():
    def judge(text, seed, question):
        return 0.95 if seed % 2 else 0.01 if "tricky?" in question else 0.65

    assert "Is the kite tricky?" in faults(search(FAULTY, Reading(*KITE, p_yes=judge)))


def test_what_the_caption_says_of_a_missing_object_is_no_second_fault():
    class Captioning(Reading):
        def say(self, request, turn, random):
            found = {
                "span": "kite flies",
                "explanation": "No.",
                "kind": "attribute",
                "question": "Flying?",
            }
            return (
                {"differences": [found]}
                if request.role == "compare"
                else super().say(request, turn, random)
            )

    assert faults(search(FAULTY, Captioning(*KITE, p_yes=lambda *_: 0.1))) == ["Is there a kite?"]


def test_a_question_counts_on_the_images_that_have_its_parent():
    def judge(child):
        return lambda text, seed, q: 0.02 if seed % 4 == 0 else child if "tricky?" in q else 0.99

    values = {"search__diagnosis_images": 4}
    assert faults(search(FAULTY, Reading(*KITE, p_yes=judge(0.8)), **values)) == []
    assert faults(search(FAULTY, Reading(*KITE, p_yes=judge(0.3)), **values)) == [
        "Is the kite tricky?"
    ]


def test_parents_that_are_missing_later_or_the_question_itself_are_ignored():
    rows = (
        ("kite", "object", "A?", [10, 20, 7]),
        ("sky", "object", "A?", []),
        ("sky", "count", "B?", [20]),
    )
    state = search(FAULTY, Reading(*rows))
    assert [(q.text, q.parents) for q in state.questions] == [("A?", ()), ("B?", (0,))]


def test_a_question_is_kept_and_placed_even_if_its_span_is_misquoted():
    rows = ("the Snowy mountain", "object", "A?", []), ("TRICKY KITE", "object", "B?", [])
    state = search(f"{FAULTY} {GOOD}", Reading(*rows))
    assert [question.segment for question in state.questions] == [1, 0]


def test_a_prompt_with_no_yes_or_no_question_still_gets_a_question():
    script = Reading(("8k", "style", "How sharp is it?", []))
    (question,) = search("masterpiece, 8k", script).questions
    assert "masterpiece, 8k" in question.text


def test_the_longest_prompt_is_covered_to_its_end():
    script = Script(word_limit=9_999)
    state = search(" ".join(f"A calm lake{n} lies here." for n in range(310)), script)
    assert len(state.prompt) > 7_900
    assert [q.text for q in state.questions] == [f"Is the lake{n} visible?" for n in range(310)]
    assert all(q.span in state.segments[q.segment].text for q in state.questions)
    first, second = (request.turns[-1] for request in requests_of(script, "question")[:2])
    assert field_of(first, "Text") in second


def test_the_users_questions_are_asked_of_every_prompt_and_can_be_repaired():
    own = ["Is it sharp?", {"text": "Is it free of logos?", "kind": "absence"}]
    script = Unhelped(p_yes=lambda text, _, q: 0.1 if "logos" in q and FIX not in text else 0.9)
    state = search(f"{GOOD} {GOOD}", script, search__questions=own)
    assert [(q.text, q.segment) for q in state.questions[1:]] == [
        (own[0], None),
        (own[1]["text"], None),
    ]
    assert (faults(state), FIX in returned(state)) == ([own[1]["text"]], True)
    assert state.candidates[1].tactic == "describe what is there"


@pytest.mark.parametrize(
    "openings", [["A tricky", "A calm lake"], ["a paraphrase"], [GOOD, FAULTY]]
)
def test_segments_cover_the_prompt_whatever_the_agent_says(openings):
    assert [s.text for s in segments_of(f" {FAULTY}\n{GOOD} ", openings)] == [FAULTY, GOOD]


@pytest.mark.parametrize(
    "sentences",
    [
        ["一只黑色的小猫坐在木头做的窗台上面。", "窗外有三棵高大的松树和一条小河。"],
        ["एक काली बिल्ली खिड़की पर बैठी है। ", "बाहर तीन ऊँचे पेड़ खड़े हैं।"],
        [
            "A lens of f/1.8 shows example.com on a screen! ",
            "Is a cat asleep beside it, on a velvet rug?",
        ],
    ],
)
def test_sentences_are_found_in_any_script(sentences):
    assert [s.text for s in segments_of("".join(sentences), [])] == list(map(str.strip, sentences))


def test_no_cut_falls_inside_lettering():
    sign = 'A sign beside the old door says "We are open every day of the week. Come in, and stay a while"'
    prompt = f"{sign} in gold. {GOOD}"
    assert [segment.text for segment in segments_of(prompt, [])] == [f"{sign} in gold.", GOOD]
    assert any(sign[32:] in passage.text for passage in passages_of(prompt, 80))


def test_a_segment_that_stops_in_mid_sentence_gains_no_full_stop():
    prompt = f"{FAULTY[:-1]} and a calm lake lies below the snowy mountains."
    segments = segments_of(prompt, ["A tricky", "and a calm"])
    assert splice(prompt, segments, ["A kite.", "and a lake"]) == "A kite and a lake."


@given(TEXTS, st.lists(st.text("ab ")))
def test_segments_are_exact_spans_and_splice_back_to_the_prompt(prompt, openings):
    segments = segments_of(prompt, openings)
    texts = [segment.text for segment in segments]
    assert texts == [prompt[segment.start : segment.end] for segment in segments]
    assert "".join("".join(texts).split()) == "".join(prompt.split())
    assert splice(prompt, segments, texts) == prompt


@given(TEXTS, st.integers(40, 200))
def test_passages_cover_the_prompt_within_their_size(prompt, size):
    texts = [passage.text for passage in passages_of(prompt, size)]
    assert max(len(text.encode()) for text in texts) <= size
    assert "".join("".join(texts).split()) == "".join(prompt.split())


@pytest.mark.parametrize("mark", [".", "!", "?", "?!", "...", ",", "。", "！", "؟"])
@pytest.mark.parametrize("written", ["A kite", "A kite.", "A kite!"])
def test_a_splice_keeps_the_marks_that_its_segments_ended_with(mark, written):
    prompt = f"{FAULTY[:-1]}{mark}\n{GOOD[:-1]}{mark}"
    segments = segments_of(prompt, ["A tricky", "A calm"])
    assert splice(prompt, segments, [written, written]) == f"A kite{mark}\nA kite{mark}"
