"""Write a span anew from its questions. A refiner that sees a wording tends to keep it."""

import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace

from genpilot.agents import roles
from genpilot.records import Question
from genpilot.search.context import Search
from genpilot.search.diagnose import editable_spans
from genpilot.search.questions import terms
from genpilot.search.reading import is_english, tokens
from genpilot.search.vocabulary import RELATIONS

ASKING = re.compile(r"^(?:Is|Are|Does|Do) (?:there |this |the image show )?(?:any |exactly )?|\?$")
# What a question may say that its prompt does not.
LINKS = terms(" ".join([*RELATIONS, "one to on in with this does do has have show visible"]))
SAMPLES = 4
# Small talk is short. More words than this outside the questions are detail, which would be lost.
MOST_UNASKED = 8


def notes(questions: Iterable[Question]) -> list[str]:
    """What the questions ask for, as phrases: shown a question, a small model answers it.

    A phrase that another takes in is left out.
    """
    phrases: dict[frozenset[str], str] = {}
    for question in questions:
        phrases.setdefault(frozenset(terms(question.text) - {"1"}), ASKING.sub("", question.text))
    return [phrase for said, phrase in phrases.items() if not any(said < more for more in phrases)]


async def restatements(search: Search, span: int) -> AsyncIterator[str]:
    """The likeliest wording, and then, if the caller goes on, some sampled ones."""
    state, seed = search.state, search.settings.seed
    # A question that the agent made up must not become part of the user's prompt.
    said = terms(state.prompt) | LINKS
    asked = notes(
        question
        for question in state.questions
        if (state.overflow or question.segment == span) and terms(question.text) <= said
    )
    unasked = {t for t in terms(editable_spans(state)[span].text) if t.isalnum()} - terms(
        " ".join(asked)
    )
    # Questions are in English, so a restatement is too.
    if not asked or len(unasked) > MOST_UNASKED or not is_english(tokens(state.prompt)):
        return
    role = roles.RESTATE.with_room_for("".join(asked))
    likeliest = (await search.agents.ask(role, notes=asked)).text
    yield likeliest
    role = replace(role, temperature=roles.REFINE.temperature)
    replies = await search.agents.sample(role, SAMPLES, seed, None, notes=asked)
    for text in dict.fromkeys(reply.text for reply in replies if reply.text != likeliest):
        yield text
