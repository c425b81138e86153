"""Stage 1 (section 3.3): find what the original prompt's images get wrong."""

import asyncio
from statistics import fmean

from genpilot.agents import roles
from genpilot.ports import Filtered, Picture
from genpilot.records import (
    ORIGINAL,
    Candidate,
    Error,
    Finding,
    Question,
    Score,
    SearchState,
    Segment,
)
from genpilot.search import score as scorer
from genpilot.search.context import Search, together
from genpilot.search.questions import questions_on, write_questions
from genpilot.search.segments import whole


class Evidence:
    """The original's images, and the answers about them. No question is asked twice."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.images: list[Score] = []
        self._answers: dict[tuple[str, str], asyncio.Future[list[float]]] = {}

    async def draw(self, count: int) -> None:
        seeds = [self._search.seed(ORIGINAL, index) for index in range(len(self.images), count)]
        self.images += await together(scorer.draw(self._search, ORIGINAL, seed) for seed in seeds)

    async def pictures(self) -> list[Picture]:
        return await together(self._search.picture(s.image) for s in self.images if s.image)

    async def p_yes(self, question: Question) -> list[float]:
        """For each picture."""
        return await together(self._ask(picture, question) for picture in await self.pictures())

    async def fails(self, question: Question) -> bool:
        return fmean(await self.p_yes(question)) < self._search.options.threshold

    async def worst(self, questions: list[Question]) -> Picture:
        answers = zip(*await together(map(self.p_yes, questions)), strict=True)
        scores = list(map(scorer.geometric_mean, answers))
        return (await self.pictures())[scores.index(min(scores))]

    async def scored(self, image: Score) -> Score:
        if image.missing:
            return image
        picture, questions = await self._search.picture(image.image), self._search.state.questions
        answers = await together(self._ask(picture, question) for question in questions)
        return await scorer.valued(self._search, image, answers)

    async def _ask(self, picture: Picture, question: Question) -> float:
        key = picture.name, question.text
        if key not in self._answers:
            self._answers[key] = asyncio.ensure_future(
                scorer.answer(self._search, picture, [question])
            )
        return (await self._answers[key])[0]


def editable_spans(state: SearchState) -> list[Segment]:
    """A prompt that is too long is edited whole, as no one segment can bring it under the limit."""
    return [whole(state.prompt)] if state.overflow else state.segments


async def diagnose(search: Search) -> None:
    """Fill in the segments, the frozen question list, the errors and the original's scores."""
    state, options, evidence = search.state, search.options, Evidence(search)
    state.overflow = search.generator.overflow(state.prompt)
    state.candidates = [Candidate(id=ORIGINAL, round=0, text=state.prompt, pieces=())]
    await together([write_questions(search), evidence.draw(options.diagnosis_images)])
    pieces = tuple(span.text for span in editable_spans(state))
    state.candidates = [Candidate(id=ORIGINAL, round=0, text=state.prompt, pieces=pieces)]

    most = options.seeds if options.shared_seeds else options.diagnosis_images
    if not await evidence.pictures():
        await evidence.draw(most)
    if not (pictures := await evidence.pictures()):
        raise Filtered("A safety checker withheld every image of the original prompt.")

    if options.method == "genpilot":
        asked, captioned = await together(
            [_question_branch(search, evidence, most), _caption_branch(search, pictures[0])]
        )
        if await _in_doubt(search, evidence, [finding.question for finding in captioned]):
            await evidence.draw(most)
        findings = state.findings = [*asked, *captioned]
        fails = await together(evidence.fails(finding.question) for finding in findings)
        await _integrate(search, evidence, [f for f, no in zip(findings, fails, strict=True) if no])
    state.scores = await together(map(evidence.scored, evidence.images))
    state.leaders = [ORIGINAL]


async def _in_doubt(search: Search, evidence: Evidence, questions: list[Question]) -> bool:
    """One miss may be bad luck or a fault that recurs; only more images can tell."""
    answers = await together(map(evidence.p_yes, questions))
    return any(min(p_yes) < search.options.threshold for p_yes in answers)


async def _question_branch(search: Search, evidence: Evidence, most: int) -> list[Finding]:
    if await _in_doubt(search, evidence, search.state.questions):
        await evidence.draw(most)

    async def explain(question: Question) -> list[Finding]:
        if not await evidence.fails(question):
            return []
        picture = await evidence.worst([question])
        explanation = await search.agents.ask(roles.EXPLAIN, picture, question=question.text)
        return [Finding(question=question, explanation=explanation.strip(), branch="questions")]

    return [f for found in await together(map(explain, search.state.questions)) for f in found]


async def _caption_branch(search: Search, picture: Picture) -> list[Finding]:
    state = search.state
    state.caption = (await search.agents.ask(roles.CAPTION, picture)).strip()
    reply = await search.agents.ask(roles.COMPARE, prompt=state.prompt, caption=state.caption)

    async def detect(difference: roles.Difference) -> list[Finding]:
        questions = await questions_on(search, difference.quote, await _map(search, difference))
        return [
            Finding(question=q, explanation=difference.explanation, branch="caption")
            for q in questions
        ]

    quoted = {
        d.quote: d for d in reply.differences if d.quote.casefold() in state.prompt.casefold()
    }
    return [f for found in await together(map(detect, quoted.values())) for f in found]


async def _map(search: Search, difference: roles.Difference) -> int:
    """Error mapping. The agent decides when the quoted words do not point to one segment."""
    segments = search.state.segments
    holders = [
        i for i, s in enumerate(segments) if difference.quote.casefold() in s.text.casefold()
    ]
    if len(holders) == 1:
        return holders[0]
    reply = await search.agents.ask(
        roles.MAP, segments=segments, explanation=difference.explanation
    )
    return min(reply.segment, len(segments)) - 1


async def _integrate(search: Search, evidence: Evidence, findings: list[Finding]) -> None:
    """Equation 5: merge the two branches' findings into labelled errors."""
    state = search.state
    findings = list({(f.question.text, f.branch): f for f in findings}.values())
    if not findings:
        return
    reply = await search.agents.ask(
        roles.integrate(len(findings)),
        await evidence.worst([finding.question for finding in findings]),
        prompt=state.prompt,
        findings=findings,
        patterns=roles.PATTERNS,
    )
    errors: dict[str, Error] = {}
    for finding, label in zip(findings, reply.errors, strict=True):
        text = finding.question.text
        if (
            finding.branch == "caption"
            and text not in errors
            and 0 < label.same_as <= len(findings)
        ):
            twin = findings[label.same_as - 1].question.text
            text = twin if twin in errors else text
        if text in errors:
            if errors[text].branch != finding.branch:
                errors[text] = errors[text].model_copy(update={"branch": "both"})
            continue
        if all(question.text != text for question in state.questions):
            state.questions.append(finding.question)
        errors[text] = Error(
            question=[question.text for question in state.questions].index(text),
            pattern=label.pattern if label.pattern in roles.PATTERNS else "other",
            explanation=label.explanation,
            branch=finding.branch,
        )
    state.errors = list(errors.values())
