"""Refinement and branch merge (equation 6): new candidates for the faulty segments."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

from genpilot.agents import roles
from genpilot.ports import Picture, PromptError
from genpilot.records import RESTATEMENT, Candidate
from genpilot.search import guard
from genpilot.search.context import Search, together, tolerantly
from genpilot.search.diagnose import editable_spans
from genpilot.search.memory import recall
from genpilot.search.restate import restatements
from genpilot.search.seeds import derive
from genpilot.search.segments import splice

# Samples of one request are much alike. Different instructions are what make candidates differ.
TACTICS = ("plain caption", "missed part first", "stress the missed part")
SAMPLES = 4  # For each tactic, in each wave.
REFERENCES = 8


@dataclass(frozen=True)
class Edit:
    span: int
    piece: str
    tactic: str
    text: str
    rejection: str | None


async def refine(search: Search, limit: int) -> list[int]:
    """Add candidates to the state, and return up to `limit` that may be drawn."""
    state, base = search.state, search.state.best
    faults: dict[int, list[int]] = {}
    for question in search.failing(base.id):
        span = 0 if state.overflow else state.questions[question].segment
        faults.setdefault(span, []).append(question)
    spans = list(faults)[:limit]
    wanted = search.options.candidates
    if search.options.race:  # The segments share them, as their best edits are combined later.
        wanted = max(min(3, wanted), -(-wanted // len(spans)))
    wanted = min(wanted, -(-limit // len(spans)))
    picture = await search.picture(state.worst(base.id).image)
    lists = await together(_edit(search, picture, span, faults[span], wanted) for span in spans)

    admitted: list[int] = []
    for edit in (edit for tier in zip_longest(*lists) for edit in tier if edit):
        known = any(edit.text == candidate.text for candidate in state.candidates)
        if known or (len(admitted) == limit and not edit.rejection):
            continue
        if not edit.rejection:
            admitted.append(len(state.candidates))
        state.candidates.append(
            Candidate(
                id=len(state.candidates),
                round=len(state.leaders),
                text=edit.text,
                pieces=_pieces(base, edit.span, edit.piece),
                parent=base.id,
                edited=edit.span,
                tactic=edit.tactic,
                rejection=edit.rejection,
            )
        )
    return admitted


async def combine(search: Search, ranking: Sequence[int]) -> list[int]:
    """A candidate with the best edit of every segment, if several segments had a helpful one."""
    state, base = search.state, search.state.best
    edits = {
        span: state.candidates[entrant].pieces[span]
        for entrant in reversed(ranking)
        if (span := state.candidates[entrant].edited) is not None
        and state.score(entrant) > state.score(base.id)
    }
    pieces = tuple(edits.get(span, piece) for span, piece in enumerate(base.pieces))
    text = splice(state.prompt, editable_spans(state), pieces)
    if len(edits) < 2 or any(text == candidate.text for candidate in state.candidates):
        return []
    try:
        rejection = await guard.rejection(search, text)
    except PromptError:
        return []
    combined = Candidate(
        id=len(state.candidates),
        round=len(state.leaders),
        text=text,
        pieces=pieces,
        parent=base.id,
        tactic="combination",
        rejection=rejection,
    )
    state.candidates.append(combined)
    return [] if combined.rejection else [combined.id]


async def _edit(
    search: Search, picture: Picture, span: int, questions: list[int], wanted: int
) -> list[Edit]:
    """Ask in waves until `wanted` edits pass the guard. Each wave sees the ones before it."""
    earlier = [
        c for c in search.state.candidates if c.edited in (span, None) or c == search.state.best
    ]
    seen = {candidate.pieces[span] for candidate in earlier}
    edits = [edit for edit in await _restate(search, span) if edit.piece not in seen]
    seen.update(edit.piece for edit in edits)
    # Many samples repeat one another or fail the guard.
    for wave in range(1 + -(-wanted // (2 * SAMPLES))):
        references = [edit.piece for edit in edits if not edit.rejection][-REFERENCES:]
        lists = await tolerantly(
            _propose(search, picture, span, questions, tactic, references, wave)
            for tactic in TACTICS
        )
        proposals = [proposal for tier in zip_longest(*lists) for proposal in tier if proposal]
        tactics = dict(reversed(proposals))
        # What the refiner writes most often is least likely to be a slip.
        votes = Counter(piece for piece, _ in proposals if piece not in seen)
        fresh = {piece: tactics[piece] for piece, _ in votes.most_common()}
        seen.update(fresh)
        edits += await tolerantly(_merge(search, span, *proposal) for proposal in fresh.items())
        if sum(not edit.rejection for edit in edits) >= wanted:
            break
    passed = [edit for edit in edits if not edit.rejection]
    return passed[:wanted] + [edit for edit in edits if edit.rejection]


async def _restate(search: Search, span: int) -> list[Edit]:
    """In the first round, restatements up to the first that the guard allows."""
    edits: list[Edit] = []
    if search.options.restate and not search.state.rounds:
        with suppress(PromptError):
            async for text in restatements(search, span):
                edits.append(await _merge(search, span, text, RESTATEMENT))
                if not edits[-1].rejection:
                    break
    return edits


async def _propose(
    search: Search,
    picture: Picture,
    span: int,
    questions: list[int],
    tactic: str,
    references: list[str],
    wave: int,
) -> list[tuple[str, str]]:
    state, base = search.state, search.state.best
    errors = {error.question: error for error in state.errors}
    patterns = dict.fromkeys(errors[q].pattern if q in errors else "other" for q in questions)
    replies = await search.agents.sample(
        roles.REFINE.with_room_for(base.pieces[span]),
        SAMPLES,
        derive(search.settings.seed, state.key, len(state.leaders), span, tactic, wave),
        picture,
        prompt=base.text,
        text=base.pieces[span],
        overflow=search.generator.overflow(base.text),
        faults=[
            errors[q].explanation if q in errors else f"{state.questions[q].text} No."
            for q in questions
        ],
        strategies=[roles.PATTERNS[pattern] for pattern in patterns],
        memory=recall(state),
        references=references,
        tactic=tactic,
    )
    return [(reply.text, tactic) for reply in replies]


async def _merge(search: Search, span: int, piece: str, tactic: str) -> Edit:
    state, base = search.state, search.state.best
    # With one span there is nothing to merge the edit with.
    if search.options.merge == "agent" and len(base.pieces) > 1:
        role = roles.MERGE.with_room_for(base.text + piece)
        reply = await search.agents.ask(role, prompt=base.text, old=base.pieces[span], new=piece)
        text = reply.text
    else:
        text = splice(state.prompt, editable_spans(state), _pieces(base, span, piece))
    return Edit(span, piece, tactic, text, await guard.rejection(search, text))


def _pieces(base: Candidate, span: int, piece: str) -> tuple[str, ...]:
    return (*base.pieces[:span], piece, *base.pieces[span + 1 :])
