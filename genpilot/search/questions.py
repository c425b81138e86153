"""Decomposition and question generation. Both see only the text, never an image."""

import re
from collections.abc import Sequence

from genpilot.agents import roles
from genpilot.records import Aspect, Question
from genpilot.search.context import Search, together
from genpilot.search.guard import invents
from genpilot.search.mentions import Mention, mentions, relation_questions
from genpilot.search.reading import nouns, read, stem, tokens
from genpilot.search.segments import segments_of
from genpilot.search.vocabulary import ARTICLES, NUMBERS, RELATIONS

# No judge can check these, so their answers would only add noise to every score.
QUALITY_TAGS = re.compile(
    r"\b(?:\d+k|u?hd|masterpiece|(?:best|high)[ -](?:quality|resolution))\b", re.IGNORECASE
)
# What is left of a question about presence, colour or number, without the thing itself.
FRAME = ARTICLES | set("is are there exactly only and with in image picture colored ? ,".split())


async def write_questions(search: Search) -> None:
    state = search.state
    reply = await search.agents.ask(
        roles.DECOMPOSE.with_room_for(state.prompt), prompt=state.prompt
    )
    state.segments = segments_of(state.prompt, reply.segments)
    named = [name for name in reply.objects if name.casefold() in state.prompt.casefold()]
    overlooked = {mention.noun for mention in mentions(state.prompt, named)} - nouns(named)
    state.objects = [*named, *sorted(overlooked)]
    lists = await together(
        questions_on(search, segment.text, index) for index, segment in enumerate(state.segments)
    )
    state.questions = list({q.text: q for questions in lists for q in questions}.values())


async def questions_on(search: Search, text: str, segment: int) -> list[Question]:
    """At least one question about `text`, a part of the prompt.

    Plain mentions get exact questions, and the agent's cover the rest.
    """
    state = search.state
    reply = await search.agents.ask(roles.QUESTION, prompt=state.prompt, segment=text)
    plain = mentions(state.prompt, state.objects)
    checks: dict[str, Aspect] = {
        question: "attribute"
        for mention in plain
        if mention.text in text or text in mention.text
        for question in mention.questions
    }
    checks |= {
        check.question: check.aspect
        for check in reply.questions
        # A question about something that the prompt never asked for would steer the search to it.
        if not invents(state.prompt, check.question, state.objects)
        and not (checks and _restates(check.question, state.prompt, plain))
        and not QUALITY_TAGS.search(check.question)
    }
    if not read(" ".join(checks), state.objects).relations:
        checks |= dict.fromkeys(relation_questions(text, plain), "relation")
    checks = checks or {f"Does the image show this: {text}?": "attribute"}
    return [
        Question(text=check, segment=segment, aspect=aspect) for check, aspect in checks.items()
    ]


def _restates(question: str, prompt: str, plain: Sequence[Mention]) -> bool:
    """Whether all that a question asks about is said by plain mentions, and nowhere else."""
    rest = prompt
    for mention in plain:
        rest = rest.replace(mention.text, " ")
    said = (terms(prompt) | {"1"}) - terms(rest)
    relations = sum(word in RELATIONS for word in tokens(prompt))
    if 0 < relations == len(list(relation_questions(prompt, plain))):
        said |= terms(" ".join([*RELATIONS, "to"]))
    return terms(question) <= said


def terms(text: str) -> set[str]:
    """The words that tell one question from another, whatever their form."""
    return {str(NUMBERS.get(word, stem(word))) for word in tokens(text) if word not in FRAME}
