"""The scorer: draw a candidate and judge the image against the original prompt."""

from collections.abc import Iterable, Sequence
from math import prod
from statistics import fmean

from genpilot.agents import roles
from genpilot.ports import Malformed, Picture, PromptError
from genpilot.records import Purpose, Question, Score
from genpilot.search.context import Search, together


def geometric_mean(answers: Sequence[float]) -> float:
    """One clear no pulls the score down, however many easy questions pass."""
    return float(prod(p_yes ** (1 / len(answers)) for p_yes in answers))


def rating_score(ratings: Sequence[int]) -> float:
    """Equation 7's average of the three aspects, moved from 1-5 to 0-1."""
    return (fmean(ratings) - 1) / 4


async def answer(search: Search, picture: Picture, questions: Sequence[Question]) -> list[float]:
    """P(yes) for each question."""
    verdicts = await together(
        search.agents.yes_or_no(roles.ANSWER, picture, question=question.text)
        for question in questions
    )
    search.state.answered_by.update(verdict.source for verdict in verdicts)
    return [verdict.p_yes for verdict in verdicts]


async def rate(search: Search, picture: Picture, answers: Sequence[float]) -> tuple[int, ...]:
    state = search.state
    checks = list(zip(state.questions, answers, strict=True))
    reply = await search.agents.ask(roles.RATE, picture, prompt=state.prompt, answers=checks)
    return reply.attribute, reply.relation, reply.background


async def valued(search: Search, score: Score, answers: Sequence[float]) -> Score:
    """The score with its answers, and the value that the scorer gives them."""
    ratings: tuple[int, ...] = ()
    if search.options.scorer == "rating":
        ratings = await rate(search, await search.picture(score.image), answers)
    value = rating_score(ratings) if ratings else geometric_mean(answers)
    return score.model_copy(update={"answers": tuple(answers), "ratings": ratings, "value": value})


async def draw(search: Search, candidate: int, seed: int, purpose: Purpose = "search") -> Score:
    """Draw one image. Its score has no value until it is judged."""
    picture = await search.draw(search.state.candidates[candidate].text, seed)
    return Score(
        candidate=candidate,
        round=len(search.state.leaders),
        purpose=purpose,
        seed=seed,
        image=picture.name if picture else None,
        missing=None if picture else "filtered",
    )


async def score(
    search: Search, candidates: Iterable[int], images: int, purpose: Purpose = "search"
) -> None:
    """Bring each candidate up to `images` scored images, drawing none twice."""
    state = search.state
    candidates, faults = list(candidates), []

    async def draw_and_judge(candidate: int, seed: int) -> Score:
        drawn = Score(candidate=candidate, round=len(state.leaders), purpose=purpose, seed=seed)
        try:
            drawn = await draw(search, candidate, seed, purpose)
            if drawn.missing:
                return drawn
            answers = await answer(search, await search.picture(drawn.image), state.questions)
            return await valued(search, drawn, answers)
        except PromptError as fault:
            faults.append(fault)
            return drawn.model_copy(update={"missing": fault.kind})

    done = {(score.candidate, score.seed) for score in state.scores}
    wanted = [(c, search.seed(c, index, purpose)) for c in candidates for index in range(images)]
    state.scores += await together(draw_and_judge(*pair) for pair in wanted if pair not in done)
    # If the judge made no sense of any image, "no gain" would be a guess.
    malformed = [fault for fault in faults if isinstance(fault, Malformed)]
    if malformed and not any(state.judged(candidate, purpose) for candidate in candidates):
        raise malformed[0]
