"""The judge: P(yes) for each question about one image. It never sees a candidate's text."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from genpilot.agents import roles
from genpilot.agents.caller import Verdict
from genpilot.picture import Picture
from genpilot.ports import JudgeModel, Malformed, TooLong
from genpilot.records import Question, Score, Usage
from genpilot.search.context import Search, Workspace, together

# Of one image's questions. A model loses its place in a longer list, and hundreds of requests at
# once would hold up the other prompts.
AT_ONCE = 32


def rating_score(ratings: Sequence[int]) -> float:
    """Equation 7's average of the three aspects, moved from 1-5 to 0-1."""
    return (fmean(ratings) - 1) / 4


async def _ask(workspace: Workspace[Any], picture: Picture, texts: Sequence[str]) -> list[Verdict]:
    agents = workspace.agents
    if workspace.surveys and len(texts) > 1:
        with suppress(Malformed, TooLong):
            return await agents.survey("judge", picture, texts)
    return await together(agents.yes_or_no(roles.ANSWER, picture, question=text) for text in texts)


class Judge:
    """The user's own judge answers first, if there is one, and the chat model answers the rest."""

    def __init__(self, own: JudgeModel | None) -> None:
        self._own = own

    async def answer(
        self, workspace: Workspace[Any], picture: Picture, questions: Sequence[Question]
    ) -> list[Verdict]:
        given: list[float | None] = [None] * len(questions)
        if self._own and questions:
            with workspace.meter.waiting("judge"):
                given = await self._own.answer(picture, questions)
            workspace.meter.add("judge", Usage(requests=1))

        open_ = [question.text for question, p in zip(questions, given, strict=True) if p is None]
        parts = -(-len(open_) // AT_ONCE)
        asked: list[Verdict] = []
        for part in range(parts):
            start, end = (n * len(open_) // parts for n in (part, part + 1))
            asked += await _ask(workspace, picture, open_[start:end])
        await workspace.set_aside(picture)
        answers = iter(asked)
        return [next(answers) if p_yes is None else Verdict(p_yes, "own") for p_yes in given]

    async def value(self, search: Search, picture: Picture, score: Score) -> Score:
        """The score, with the one number that its answers come to."""
        return score.model_copy(update={"value": fmean(score.answers)})


class RatingJudge(Judge):
    """Equation 7: the rating agent sees the image and the answers."""

    async def value(self, search: Search, picture: Picture, score: Score) -> Score:
        answers = list(zip(search.state.questions, score.answers, strict=True))
        reply = await search.agents.ask(
            roles.RATE, picture, prompt=search.state.prompt, answers=answers
        )
        ratings = reply.attribute, reply.relation, reply.background
        return score.model_copy(update={"ratings": ratings, "value": rating_score(ratings)})
