"""Write a span anew from its questions. A refiner that sees a wording tends to keep it."""

import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace

from genpilot.agents import roles
from genpilot.records import Question
from genpilot.search.context import Search
from genpilot.search.questions import terms

ASKING = re.compile(r"^(?:Is|Are|Does|Do) (?:there |this |the image show )?(?:any |exactly )?|\?$")
SAMPLES = 4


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
    asked = notes(q for q in state.questions if state.overflow or q.segment == span)
    role = roles.RESTATE.with_room_for("".join(asked))
    likeliest = (await search.agents.ask(role, notes=asked)).text
    yield likeliest
    role = replace(role, temperature=roles.REFINE.temperature)
    replies = await search.agents.sample(role, SAMPLES, seed, None, notes=asked)
    for text in dict.fromkeys(reply.text for reply in replies if reply.text != likeliest):
        yield text
