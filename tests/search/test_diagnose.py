from genpilot.agents.roles import PATTERNS
from genpilot.ports import Sample
from tests.support import FAULTY, GOOD, Unhelped, requests_of, search


class Observant(Unhelped):
    """Its caption branch reports `quote`, and asks `asks` about it."""

    quote, asks, same_as = "snowy mountains", "Is the summit snowy?", 0

    def say(self, request, turn, random):
        if request.role == "compare":
            found = {"span": self.quote, "explanation": "No snow.", "question": self.asks}
            return {"differences": [found | {"kind": "setting"}]}
        if request.role == "map":
            return {"segment": 2}
        if request.role == "integrate":
            label = {"explanation": "No snow.", "pattern": "season", "same_as": self.same_as}
            return {"errors": [label] * turn.count(" No, by the ")}
        return super().say(request, turn, random)


def failing(*words):
    return lambda text, seed, question: 0.1 if any(word in question for word in words) else 0.9


def test_an_error_found_only_by_the_caption_adds_its_own_question():
    script = Observant(p_yes=failing("summit", "kite"))
    state = search(f"{FAULTY} {GOOD}", script)
    _, error = state.errors
    question = state.questions[error.question]
    assert (error.branch, error.pattern) == ("caption", "season")
    assert (question.text, question.segment) == (script.asks, 1)
    assert all(len(score.answers) == 3 for score in state.scores)
    assert 'images) "No snow."' in requests_of(script, "refine")[0].turns[-1]


def test_an_error_whose_question_passes_is_dropped():
    state = search(GOOD, Observant(), "paper")
    assert (state.errors, len(state.questions), state.result.status) == ([], 1, "already_good")
    assert [len(score.answers) for score in state.scores] == [1]


def test_a_difference_that_does_not_quote_the_prompt_is_dropped():
    script = Observant(p_yes=failing("summit"))
    script.quote = "a purple yeti"
    assert search(GOOD, script, "paper").errors == []


def test_an_error_found_by_both_branches_is_counted_once():
    script = Observant(p_yes=failing("summit", "lake"))
    script.same_as = 1
    state = search(GOOD, script)
    assert ([error.branch for error in state.errors], len(state.questions)) == (["both"], 1)


def test_the_mapping_agent_places_words_that_several_segments_hold():
    script = Observant(p_yes=failing("summit"))
    script.quote = "the"
    state = search(f"{FAULTY} {GOOD}", script, "paper", search__rounds=1)
    assert state.questions[state.errors[0].question].segment == 1


def test_a_difference_that_the_checklist_covers_costs_no_second_question():
    script = Observant(p_yes=failing("lake"))
    script.asks = "Is the lake visible?"
    state = search(GOOD, script)
    assert ([error.branch for error in state.errors], len(state.questions)) == (["both"], 1)
    assert len(requests_of(script, "answer")) == len(script.drawn)


def test_a_question_from_the_caption_that_the_judge_cannot_answer_costs_nothing_else():
    class Stumped(Observant):
        def sample(self, request, index):
            stumped = request.role == "answer" and self.asks in request.turns[-1]
            return Sample("Three") if stumped else super().sample(request, index)

    state = search(f"{FAULTY} {GOOD}", Stumped())
    assert (state.result.status, len(state.questions), len(state.judged(0))) == (
        "improved",
        2,
        len(state.drawn(0)),
    )


def test_there_are_35_patterns_and_other():
    assert len(PATTERNS) == len(set(PATTERNS.values())) == 36
