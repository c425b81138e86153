"""The judge: P(yes) for each question about one image. It never sees a candidate's text."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from genpilot.agents import roles
from genpilot.agents.caller import Verdict
from genpilot.ports import JudgeModel, Picture
from genpilot.records import Question, Score, Usage
from genpilot.search.context import Search, Workspace, together

# Of one image's questions. Setting out hundreds at once would hold up the other prompts.
AT_ONCE = 48


def rating_score(ratings: Sequence[int]) -> float:
    """Equation 7's average of the three aspects, moved from 1-5 to 0-1."""
    return (fmean(ratings) - 1) / 4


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

        async def verdict(question: Question, p_yes: float | None) -> Verdict:
            if p_yes is not None:
                return Verdict(p_yes, "own")
            return await workspace.agents.yes_or_no(roles.ANSWER, picture, question=question.text)

        verdicts: list[Verdict] = []
        for start in range(0, len(questions), AT_ONCE):
            part = slice(start, start + AT_ONCE)
            verdicts += await together(map(verdict, questions[part], given[part]))
        return verdicts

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
