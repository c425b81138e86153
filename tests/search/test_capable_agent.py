"""What a capable agent honestly answers is never cut, dropped or refused."""

import json
from pathlib import Path

import pytest
import yaml

from benchmarks.scripted import Script, painted
from genpilot.ports import Sample
from tests.support import search

CASES = yaml.safe_load(Path(__file__).with_name("capable_agent.yaml").read_bytes())


class Replaying(Script):
    def __init__(self, case):
        super().__init__()
        self.case = case

    def sample(self, request, index):
        turn = request.turns[-1]
        if request.role == "answer":
            # Only the fourth rewrite works, so that each of the recorded ones is asked for.
            text = painted(request.picture)[0]
            original = list(dict(self.drawn)).index(text) < 4
            return Sample(
                "No" if original and turn.startswith(tuple(self.case["fails"])) else "Yes"
            )
        if request.role in ("guard", "screen"):
            return Sample("Yes")
        if request.role == "rewrite":
            return Sample(json.dumps({"text": self.case["prompt"]}))
        (said,) = (
            reply["says"]
            for reply in self.case["replies"]
            if reply["role"] == request.role and all(text in turn for text in reply.get("if", ()))
        )
        text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
        # No tokenizer needs more than a token for each byte.
        assert len(text.encode()) < request.reply_tokens
        return Sample(text)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["prompt"][:20])
def test_every_question_is_kept_and_every_rewrite_is_drawn(case):
    state = search(case["prompt"], Replaying(case), search__candidates=4, search__mean_images=99)
    said = {reply["role"]: reply["says"] for reply in case["replies"]}
    assert [(q.text, q.kind, q.span) for q in state.questions] == [
        (row["question"], row["kind"], row["span"]) for row in said["question"]["requirements"]
    ]
    assert all(q.span in state.segments[q.segment].text for q in state.questions)
    assert state.keep == said["decompose"]["keep"]
    errors = [(state.questions[error.question].text, error.branch) for error in state.errors]
    assert errors == [(question, "both") for question in case["fails"]]
    written = {reply["says"]["text"] for reply in case["replies"] if reply["role"] == "refine"}
    drawn = [candidate for candidate in state.candidates if state.judged(candidate.id)]
    assert {edit.text for candidate in drawn for edit in candidate.edits} == written
    assert state.result.status == "improved"
