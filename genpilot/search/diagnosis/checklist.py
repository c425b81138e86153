"""The checklist: what an image must show, and which words must stay. It sees no image."""

import asyncio
from collections.abc import Sequence
from typing import Any

from genpilot.agents import roles
from genpilot.records import Question, Segment
from genpilot.search.context import Search, together
from genpilot.search.diagnosis.segments import locate, passages_of, segments_of


async def write_checklist(search: Search) -> None:
    """Fill in the segments, the terms to keep and the questions. The user's own come last."""
    state, earlier = search.state, search.state.earlier
    if earlier and earlier.segments:
        state.segments, state.questions = list(earlier.segments), list(earlier.questions)
        state.keep = (await _decompose(search)).keep if earlier.keep is None else list(earlier.keep)
    else:
        await _read(search)
    own = [Question(text=given.text, kind=given.kind) for given in search.options.questions]
    if state.row_settings:
        own += [Question(text=text) for text in state.row_settings.questions]
    for question in own:
        if all(question.text != known.text for known in state.questions):
            state.questions.append(question)


async def _decompose(search: Search) -> roles.Decomposition:
    prompt = search.state.prompt
    reply = await search.agents.ask(roles.DECOMPOSE, prompt=prompt)
    terms = dict.fromkeys(filter(None, map(str.strip, reply.keep)))
    return reply.model_copy(update={"keep": [t for t in terms if t.lower() in prompt.lower()]})


async def _read(search: Search) -> None:
    """A long prompt is read a passage at a time, so that no bound on a reply limits its list."""
    state, size = search.state, search.options.passage_bytes
    passages = await asyncio.to_thread(passages_of, state.prompt, size)
    asking = (
        search.agents.ask(roles.QUESTION, text=passage.text, before=before)
        for passage, before in zip(passages, ["", *(p.text for p in passages)], strict=False)
    )
    replies: list[Any] = await together([_decompose(search), *asking])
    decomposition, *lists = replies
    state.keep = decomposition.keep
    state.segments = await asyncio.to_thread(segments_of, state.prompt, decomposition.openings)
    state.questions = await asyncio.to_thread(_linked, passages, lists, state.segments) or [
        Question(text=f"Does the image fit this description: {s.text}?", span=s.text, segment=n)
        for n, s in enumerate(state.segments)
    ]


def _linked(
    passages: Sequence[Segment], lists: Sequence[roles.Requirements], segments: Sequence[Segment]
) -> list[Question]:
    """One list, in which a repeated question stands once and a parent is an earlier place."""
    questions: list[Question] = []
    places: dict[str, int] = {}
    for passage, reply in zip(passages, lists, strict=True):
        by_id: dict[int, int] = {}
        for found in (r for r in reply.requirements if not roles.is_open(r.question)):
            if found.question not in places:
                places[found.question] = len(questions)
                questions.append(
                    Question(
                        text=found.question,
                        kind=found.kind,
                        span=found.span.strip() or passage.text,
                        segment=locate(found.span, passage, segments),
                        parents=tuple(sorted({by_id[n] for n in found.parents if n in by_id})),
                    )
                )
            by_id[found.id] = places[found.question]
    return questions
