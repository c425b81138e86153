"""Decomposition and question generation. Both see only the text, never an image."""

from genpilot.agents import roles
from genpilot.records import Question
from genpilot.search.context import Search, together
from genpilot.search.guard import invents
from genpilot.search.reading import counted, read
from genpilot.search.segments import segments_of


async def write_questions(search: Search) -> None:
    state = search.state
    reply = await search.agents.ask(
        roles.DECOMPOSE.with_room_for(state.prompt), prompt=state.prompt
    )
    state.segments = segments_of(state.prompt, reply.segments)
    state.objects = [name for name in reply.objects if name.casefold() in state.prompt.casefold()]
    lists = await together(
        questions_on(search, segment.text, index) for index, segment in enumerate(state.segments)
    )
    state.questions = list({q.text: q for questions in lists for q in questions}.values())


async def questions_on(search: Search, text: str, segment: int) -> list[Question]:
    """At least one question about `text`, a part of the prompt, and one for each count in it."""
    state = search.state
    reply = await search.agents.ask(roles.QUESTION, prompt=state.prompt, segment=text)
    # A question about something that the prompt never asked for would steer the search to it.
    checks = {
        check.question: check.aspect
        for check in reply.questions
        if not invents(state.prompt, check.question, state.objects)
    }
    covered = read(" ".join(checks), state.objects).values("number")
    for phrase, count in counted(text, state.objects).items():
        if count not in covered:
            checks[f"Are there exactly {phrase}?"] = "attribute"
    checks = checks or {f"Does the image show this: {text}?": "attribute"}
    return [
        Question(text=check, segment=segment, aspect=aspect) for check, aspect in checks.items()
    ]
