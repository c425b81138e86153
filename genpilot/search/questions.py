"""Decomposition and question generation. Both see only the text, never an image."""

import re
from collections.abc import Sequence

from genpilot.agents import roles
from genpilot.records import Aspect, Question, SearchState
from genpilot.search.context import Search, together
from genpilot.search.guard import invents
from genpilot.search.mentions import Mention, coloured_nouns, mentions, relation_questions
from genpilot.search.reading import is_content, noun_stems, nouns, prose, stem, tokens
from genpilot.search.segments import segments_of
from genpilot.search.vocabulary import ARTICLES, COLOURS, NUMBERS, RELATIONS

# No judge can check these, so their answers would only add noise to every score.
QUALITY_TAGS = re.compile(
    r"\b(?:\d+k|u?hd|masterpiece|(?:best|high)[ -](?:quality|resolution))\b", re.IGNORECASE
)
# What is left of a question about presence, colour or number, without the thing itself.
FRAME = ARTICLES | set("is are there exactly and image picture colored ? ,".split())
IDLE = re.compile(rf"\b(?:in|with) (?=the (?:image|picture)|(?:{'|'.join(COLOURS)})\b)")


async def write_questions(search: Search) -> None:
    state = search.state
    reply = await search.agents.ask(
        roles.DECOMPOSE.with_room_for(state.prompt), prompt=state.prompt
    )
    state.segments = segments_of(state.prompt, reply.segments)
    lists = await together(_ask(search, segment.text) for segment in state.segments)
    named = [name for name in reply.objects if name.casefold() in state.prompt.casefold()]
    # A thing that the agent asks about is an object, even if it forgot to list it.
    asked = terms(" ".join(check.question for checks in lists for check in checks))
    others = filter(is_content, coloured_nouns(prose(state.prompt)) - nouns(named) - {"background"})
    state.objects = [*named, *sorted(noun for noun in others if stem(noun) in asked)]
    questions = (
        question
        for index, checks in enumerate(lists)
        for question in _questions(state, state.segments[index].text, index, checks)
    )
    state.questions = list({question.text: question for question in questions}.values())


async def questions_on(search: Search, text: str, segment: int) -> list[Question]:
    """At least one question about `text`, a part of the prompt."""
    return _questions(search.state, text, segment, await _ask(search, text))


def terms(text: str) -> set[str]:
    """The words that tell one question from another, whatever their form."""
    words = tokens(IDLE.sub("", text))
    return {str(NUMBERS.get(word, stem(word))) for word in words if word not in FRAME}


async def _ask(search: Search, text: str) -> list[roles.Check]:
    reply = await search.agents.ask(roles.QUESTION, prompt=search.state.prompt, segment=text)
    return reply.questions


def _questions(
    state: SearchState, text: str, segment: int, proposed: Sequence[roles.Check]
) -> list[Question]:
    """Plain mentions get exact questions, and the agent's cover the rest."""
    plain = mentions(state.prompt, state.objects)
    checks: dict[str, Aspect] = {
        question: "attribute"
        for mention in plain
        if re.search(rf"\b{re.escape(mention.text)}\b", text) or text in mention.text
        for question in mention.questions
    }
    settled, things = _settled(state.prompt, plain), noun_stems(state.objects)
    checks |= {
        check.question: check.aspect
        for check in proposed
        # A question about something that the prompt never asked for would steer the search to it.
        if not invents(state.prompt, check.question, state.objects)
        and not (checks and terms(check.question) <= settled)
        and not (QUALITY_TAGS.search(check.question) and things.isdisjoint(terms(check.question)))
    }
    if _relations(" ".join(checks)) < _relations(text):
        checks |= dict.fromkeys(relation_questions(text, plain), "relation")
    checks = checks or {f"Does the image show this: {text}?": "attribute"}
    return [
        Question(text=check, segment=segment, aspect=aspect) for check, aspect in checks.items()
    ]


def _settled(prompt: str, plain: Sequence[Mention]) -> set[str]:
    """The terms that the exact questions cover, and that the prompt has nowhere else."""
    rest = prompt
    for mention in plain:
        rest = rest.replace(mention.text, " ")
    settled = (terms(prompt) | {"1"}) - terms(rest)
    if 0 < _relations(prompt) == len(list(relation_questions(prompt, plain))):
        settled |= terms(" ".join([*RELATIONS, "to"]))
    return settled


def _relations(text: str) -> int:
    return sum(word in RELATIONS for word in tokens(text))
