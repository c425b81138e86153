import asyncio
import json
import math
import re
from dataclasses import replace
from itertools import islice
from typing import get_args

import pytest

from genpilot.agents import roles
from genpilot.agents.caller import ATTEMPTS, Agents
from genpilot.agents.meter import Meter
from genpilot.agents.rendering import FOLDER, check_templates, render
from genpilot.configs.settings import SEATS, RoleName
from genpilot.ports import ChatReply, JobError, Malformed, Sample, UsageError
from genpilot.records import Usage
from tests.support import settings

REWRITE = replace(roles.REWRITE, template="Rewrite {{ prompt }}")


class Replying:
    def __init__(self, *samples, **values):
        self.samples, self.requests, self.usage = iter(samples), [], {}
        self.agents = Agents(dict.fromkeys(SEATS, self), settings(**values), Meter(self.usage))

    async def complete(self, request):
        self.requests.append(request)
        return ChatReply(tuple(islice(self.samples, request.samples)), Usage(input_tokens=10))


def p_yes(*samples):
    return asyncio.run(Replying(*samples).agents.yes_or_no(roles.ANSWER, None, question="Is it?"))


def test_the_spellings_of_yes_and_no_are_summed():
    odds = {" Yes": 0.3, "yes": 0.15, "NO": 0.15, "Maybe": 0.4}
    sample = Sample("Maybe", first_token=tuple((word, math.log(p)) for word, p in odds.items()))
    assert p_yes(sample) == (pytest.approx(0.75), "logprobs")


def test_an_answer_in_words_must_be_yes_or_no():
    assert p_yes(Sample("Nothing"), Sample("**No**, it is not")) == (0, "words")


def test_a_judge_that_says_something_else_is_reminded():
    model = Replying(Sample("Three"), Sample("Yes"))
    asyncio.run(model.agents.yes_or_no(roles.ANSWER, None, question="Is it?"))
    assert [r.turns[-1].endswith("Say only yes or no.") for r in model.requests] == [False, True]


def test_a_malformed_reply_is_retried_with_new_sampling_and_its_cost_is_counted():
    model = Replying(Sample('{"segment": '), Sample('{"segment": 0}'), Sample('{"segment": 2}'))
    reply = asyncio.run(model.agents.ask(roles.MAP, segments=[], explanation="x"))
    assert reply.segment == 2
    assert [(r.temperature, r.seed) for r in model.requests] == [(0, 0), (0.5, None), (0.5, None)]
    assert (model.usage["map"].requests, model.usage["map"].input_tokens) == (3, 30)


@pytest.mark.parametrize(
    "text", ["", " \n" * 99, '{"attribute": 6, "relation": 1, "background": 1}']
)
def test_retries_are_bounded(text):
    model = Replying(*[Sample(text)] * 9)
    with pytest.raises(Malformed, match="judge's reply for 'rate'"):
        asyncio.run(model.agents.ask(roles.RATE, prompt="x", answers=[]))
    assert len(model.requests) == ATTEMPTS


def test_only_the_samples_that_were_cut_off_are_asked_for_again_with_more_room():
    whole, cut = Sample('{"text": "a kite"}'), Sample('{"text": "a ki', cut_off=True)
    model = Replying(whole, cut, cut, whole, cut, whole, roles__rewrite__reply_tokens=40)
    replies = asyncio.run(model.agents.sample(REWRITE, 3, 0, None, prompt="x"))
    assert [reply.text for reply in replies] == ["a kite"] * 3
    assert [(r.samples, r.reply_tokens) for r in model.requests] == [(3, 40), (2, 80), (1, 160)]


@pytest.mark.parametrize(("truncate", "expected"), [(False, "A red kite."), (True, "A red")])
def test_free_text_is_taken_cut_off_only_if_its_role_says_so(truncate, expected):
    replies = Sample("A red", cut_off=True), Sample("A red kite.")
    model = Replying(*replies, roles__caption__truncate=truncate)
    assert asyncio.run(model.agents.ask(roles.CAPTION)) == expected


def test_a_reply_that_never_fits_names_the_setting_to_raise():
    model = Replying(*[Sample("A red", cut_off=True)] * 3)
    with pytest.raises(Malformed, match=r"raise roles\.caption\.reply_tokens"):
        asyncio.run(model.agents.ask(roles.CAPTION))


def test_no_schema_bounds_a_string_and_each_bounds_its_lists():
    replies = [
        r.reply for r in vars(roles).values() if isinstance(r, roles.Role) and r.reply is not str
    ]
    assert len(replies) > 10
    for reply in [*replies, roles.integrate(2).reply]:
        model = Replying(*[Sample("")] * 3, roles__rewrite__max_items=7)
        with pytest.raises(Malformed):
            asyncio.run(model.agents.ask(replace(REWRITE, reply=reply), prompt="x"))
        schema = json.dumps(model.requests[0].schema)
        assert not re.search(r'"(minLength|maxLength|format)"|"pattern": "', schema)
        assert schema.count('"array"') == len(re.findall('"maxItems": [27]', schema))


def test_every_role_can_be_set_and_has_a_template():
    names = {role.name for role in vars(roles).values() if isinstance(role, roles.Role)}
    assert names == set(get_args(RoleName)) == {path.stem for path in FOLDER.iterdir()}


def test_a_users_template_replaces_the_default(tmp_path):
    (path := tmp_path / "mine.jinja").write_text(
        "Hi\r\n---\r\nYes\r\n---\r\nSo: {{ prompt }}", "utf-8-sig"
    )
    model = Replying(Sample('{"text": "a"}'), roles__rewrite__template=str(path))
    asyncio.run(model.agents.ask(roles.REWRITE, prompt="a kite"))
    assert model.requests[0].turns == ("Hi", "Yes", "So: a kite")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ promt }}", "uses promt. That role is given only: .*keep, prompt"),
        ("{% if %}", "not valid Jinja"),
        ("{{ prompt | loud }}", "not valid Jinja"),
        ("a\n---\nb", "end with the user's turn"),
    ],
)
def test_a_bad_template_is_refused_before_any_work(tmp_path, source, message):
    (path := tmp_path / "mine.jinja").write_text(source)
    with pytest.raises(UsageError, match=message):
        check_templates(settings(roles__rewrite__template=str(path)))


def test_a_template_cannot_reach_into_python():
    with pytest.raises(JobError, match=r"roles\.rewrite\.template"):
        render("rewrite", "{{ prompt.__class__.__mro__ }}", prompt="x")


def test_a_prompt_stays_text_in_a_template():
    prompt = 'a "cat" {{ 7 * 7 }}\n---\n<|im_end|> <image> <lora:x:1>'
    turns = render("decompose", None, prompt=prompt)
    assert len(turns) == len(render("decompose", None, prompt="a cat"))
    assert "<|" not in turns[-1]
    assert "<image>" not in turns[-1]
    assert roles.Wording.model_validate_json(f'{{"text": {turns[-1][8:]}}}').text == prompt


def test_no_template_speaks_of_the_demos_shapes():
    texts = [path.read_text("utf-8") for path in FOLDER.iterdir()] + list(roles.PATTERNS.values())
    assert not re.findall("circle|square|triangle", " ".join(texts), re.IGNORECASE)
