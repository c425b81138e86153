"""A prompt's answers, counted for each wording of each segment."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from genpilot.records import Candidate, Edit, Lesson, Repair, SearchState, Tally
from genpilot.search.playbook.model import LEVELS, Array, level

Wording = Edit | None  # None is the original's.
# A wording for each segment that has questions. The user's own questions are under None.
Text = Mapping[int | None, Wording]


REACH = 6  # Of a segment's questions, about so many at most are touched by one rewording.


def exposure(edit: Edit, question: int, questions: int) -> float:
    """The chance that an edit bears on one of its segment's questions."""
    aimed = not edit.faults or question in edit.faults + edit.repaired
    return 1 if aimed else min(1, REACH / questions)


class Counts(NamedTuple):
    """One segment. `levels` is by wording, question and level, and the original's comes first."""

    questions: list[int]
    wordings: list[Wording]
    levels: Array


def texts_of(state: SearchState) -> dict[int, Text]:
    """Of the candidates that the guard passed."""

    def wording(candidate: Candidate, segment: int | None) -> Wording:
        if segment is None:
            whole = {"segment": None, "text": candidate.text}
            return candidate.edits[0].model_copy(update=whole) if candidate.edits else None
        edit = state.edit_of(candidate, segment)
        return edit if edit and edit.text != state.segments[segment].text else None

    segments = dict.fromkeys(map(state.segment_of, range(len(state.questions))))
    return {
        candidate.id: {segment: wording(candidate, segment) for segment in segments}
        for candidate in state.candidates
        if not candidate.rejection
    }


def count(
    state: SearchState, texts: Mapping[int, Text], threshold: float
) -> dict[int | None, Counts]:
    places: dict[int | None, list[int]] = defaultdict(list)
    for place in range(len(state.questions)):
        places[state.segment_of(place)].append(place)
    images = [(s.candidate, state.counted(s, threshold)) for s in state.scores if s.answers]
    counts = {}
    for segment, questions in places.items():
        wordings = list(dict.fromkeys(text[segment] for text in texts.values()))
        rows = {candidate: wordings.index(text[segment]) for candidate, text in texts.items()}
        levels = np.zeros((len(wordings), len(questions), LEVELS))
        for candidate, answers in images:
            for column, place in enumerate(questions):
                if place in answers:
                    levels[rows[candidate], column, level(answers[place])] += 1
        counts[segment] = Counts(questions, wordings, levels)
    return counts


def lessons_of(state: SearchState, threshold: float, repairs: Mapping[int, Repair]) -> list[Lesson]:
    """`repairs` are by question. An edit teaches only on the questions that it surely bears on."""
    return [
        Lesson(
            kind=state.questions[place].kind,
            tallies=tuple(
                Tally(wording.tactic_for(place) if wording else None, tuple(row))
                for wording, row in zip(
                    wordings, levels[:, column].astype(int).tolist(), strict=True
                )
                if not wording or (any(row) and exposure(wording, place, len(questions)) == 1)
            ),
            repair=repairs.get(place),
        )
        for questions, wordings, levels in count(state, texts_of(state), threshold).values()
        for column, place in enumerate(questions)
    ]
