"""The two branches that find errors (equations 2 to 4), their mapping, and their integration.

Only the judge's answers are needed to go on. A fault of any other agent costs its step alone.
"""

from collections.abc import Sequence
from contextlib import suppress

from genpilot.agents import roles
from genpilot.ports import Blank, Filtered, PromptError
from genpilot.records import ORIGINAL, Error, Finding, Question
from genpilot.search.context import Search, together
from genpilot.search.scoring import complete_scores, score


async def score_original(search: Search) -> None:
    """Score its first images, and more if they are all withheld or blank."""
    for images in (search.options.diagnosis_images, search.options.seeds):
        await score(search, [ORIGINAL], min(images, search.allowance.images))
        if search.state.judged(ORIGINAL):
            return
    if all(image.missing == Blank.kind for image in search.state.scores):
        raise Blank("Every image of the original prompt is blank, which may be a filter's answer.")
    raise Filtered("A safety checker withheld every image of the original prompt.")


async def analyze(search: Search) -> None:
    """Fill in the original's errors, and add any question that its caption shows to be missing."""
    state, listed = search.state, len(search.state.questions)
    if state.analyzed:
        return
    asked, captioned = await together([_question_branch(search), _caption_branch(search)])
    captioned = await _ask_about(search, captioned)

    places = {question.text: place for place, question in enumerate(state.questions)}
    state.findings, faults = [*asked, *captioned], search.faults(ORIGINAL)
    found = {(places[f.question.text], f.branch): f for f in state.findings}
    errors = await _integrate(search, [(p, f) for (p, _), f in found.items() if p in faults])

    kept = sorted({*range(listed), *(error.question for error in errors)})
    state.errors = [e.model_copy(update={"question": kept.index(e.question)}) for e in errors]
    if len(kept) < len(state.questions):
        state.questions = [state.questions[place] for place in kept]
        state.scores = [
            s.model_copy(update={"answers": tuple(s.answers[p] for p in kept), "value": None})
            if s.answers and s.candidate == ORIGINAL
            else s
            for s in state.scores
        ]
    await complete_scores(search, state.scores)
    state.analyzed = True


async def settle_errors(search: Search) -> None:
    """Make the errors those that all of the original's images show, each with its pattern.

    A fault that a rewrite fixed at once was never analyzed. Without it, the statistics would hold
    only the hard errors.
    """
    state, faults = search.state, search.faults(ORIGINAL)
    state.errors = [error for error in state.errors if error.question in faults]
    new = sorted(set(faults).difference(error.question for error in state.errors))
    findings = [(place, _unexplained(state.questions[place])) for place in new]
    state.findings += [finding for _, finding in findings]
    state.errors += await _integrate(search, findings)


async def _ask_about(search: Search, findings: list[Finding]) -> list[Finding]:
    """Put the findings' new questions to the judge. If it cannot answer, none of them counts."""
    state = search.state
    before, known = (state.questions, state.scores), {q.text for q in state.questions}
    new = {f.question.text: f.question for f in findings if f.question.text not in known}
    state.questions = [*state.questions, *new.values()]
    if await complete_scores(search, state.judged(ORIGINAL)):
        state.questions, state.scores = before
        return []
    return findings


def _unexplained(question: Question) -> Finding:
    return Finding(question=question, explanation=f"{question.text} No.", branch="questions")


async def _question_branch(search: Search) -> list[Finding]:
    async def explain(place: int) -> Finding:
        question = search.state.questions[place]
        worst = min(search.state.judged(ORIGINAL), key=lambda image: image.answers[place])
        with suppress(PromptError):
            picture = await search.picture(worst.image)
            said = await search.agents.ask(roles.EXPLAIN, picture, question=question.text)
            return Finding(question=question, explanation=said.strip(), branch="questions")
        return _unexplained(question)

    return await together(map(explain, sorted(search.faults(ORIGINAL))))


async def _caption_branch(search: Search) -> list[Finding]:
    state = search.state

    async def finding(difference: roles.Difference) -> Finding:
        question = Question(
            text=difference.question,
            kind=difference.kind,
            span=difference.span,
            segment=await _map(search, difference),
            parents=tuple(
                place
                for place, known in enumerate(state.questions)
                if known.kind == "object" and _overlap(known.span, difference.span)
            ),
        )
        return Finding(question=question, explanation=difference.explanation, branch="caption")

    with suppress(PromptError):
        picture = await search.picture(state.worst(ORIGINAL).image)
        state.caption = (await search.agents.ask(roles.CAPTION, picture)).strip()
        reply = await search.agents.ask(
            roles.COMPARE, prompt=state.prompt, caption=state.caption, checklist=state.questions
        )
        # What the prompt never asked for must not steer the search.
        prompt = state.prompt.lower()
        quoted = (d for d in reply.differences if d.span.strip() and d.span.lower() in prompt)
        return await together(finding(d) for d in quoted if not roles.is_open(d.question))
    return []


def _overlap(one: str | None, other: str) -> bool:
    return bool(one and (one.lower() in other.lower() or other.lower() in one.lower()))


async def _map(search: Search, difference: roles.Difference) -> int:
    """Error mapping. The agent decides when the quoted words do not point to one segment."""
    segments = search.state.segments
    holders = [i for i, s in enumerate(segments) if difference.span.lower() in s.text.lower()]
    if len(holders) == 1:
        return holders[0]
    reply = await search.agents.ask(
        roles.MAP, segments=segments, explanation=difference.explanation
    )
    return min(reply.segment, len(segments)) - 1


async def _integrate(search: Search, findings: Sequence[tuple[int, Finding]]) -> list[Error]:
    """Equation 5: merge the findings, each with its question's place, into labelled errors."""
    state = search.state
    labels = [
        roles.Label(explanation=f.explanation, pattern="other", same_as=0) for _, f in findings
    ]
    if findings:
        with suppress(PromptError):
            reply = await search.agents.ask(
                roles.integrate(len(findings)),
                await search.picture(state.worst(ORIGINAL).image),
                prompt=state.prompt,
                findings=[finding for _, finding in findings],
                patterns=roles.PATTERNS,
            )
            labels = reply.errors
    errors: dict[int, Error] = {}
    for (place, finding), label in zip(findings, labels, strict=True):
        if finding.branch == "caption" and place not in errors:
            twin = findings[label.same_as - 1][0] if 0 < label.same_as <= len(findings) else place
            place = twin if twin in errors else place
        if place not in errors:
            errors[place] = Error(
                question=place,
                pattern=label.pattern if label.pattern in roles.PATTERNS else "other",
                explanation=label.explanation,
                branch=finding.branch,
            )
        elif errors[place].branch != finding.branch:
            errors[place] = errors[place].model_copy(update={"branch": "both"})
    return list(errors.values())
