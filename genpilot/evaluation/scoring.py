"""Draw a prompt and its rewrite on seeds that the search never used, and mark both."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from genpilot.configs.settings import Settings
from genpilot.evaluation.records import (
    OVERALL,
    SEEDS,
    Benchmark,
    BenchmarkQuestion,
    EvaluationState,
    Side,
    Tile,
)
from genpilot.ports import Journal, Models, NoImage
from genpilot.records import Question, SearchState, key_of
from genpilot.search.context import Search, Workspace, together
from genpilot.search.judge import Judge
from genpilot.search.optimize import check_length
from genpilot.search.parts import choose_parts
from genpilot.search.seeds import choice_seed, image_seed


async def score_task(
    state: EvaluationState, settings: Settings, models: Models, journal: Journal, choosing: bool
) -> None:
    if state.rates:
        return
    workspace, task = Workspace(state, settings, models, journal), state.task
    if not state.questions:
        state.written = await _write_questions(state, settings, models, journal)
    judge, faults, key = Judge(models.judge), list[NoImage](), key_of(task.prompt)
    questions = [
        Question(text=q.text, kind=q.kind or "attribute", span=q.span) for q in state.questions
    ]

    async def tile(side: Side, text: str, index: int) -> Tile:
        seed = image_seed(settings.seed, key, "evaluation", index)
        seed = choice_seed(settings.seed, key, index) if choosing else seed
        try:
            picture = await workspace.draw(text, seed)
        except NoImage as fault:
            faults.append(fault)
            return Tile(side=side, index=index, seed=seed, image=None, answers=())
        answers = tuple(v.p_yes for v in await judge.answer(workspace, picture, questions))
        return Tile(side=side, index=index, seed=seed, image=picture.name, answers=answers)

    texts: dict[Side, str] = {"original": task.prompt, "optimized": task.optimized_prompt}
    if unchanged := task.prompt == task.optimized_prompt:
        del texts["optimized"]
    state.tiles = await together(
        tile(side, text, index) for side, text in texts.items() for index in range(SEEDS)
    )
    if unchanged:
        state.tiles += [drawn.model_copy(update={"side": "optimized"}) for drawn in state.tiles]
    judged = defaultdict(list)
    for drawn in state.tiles:
        if drawn.answers:
            judged[drawn.side].append([p_yes >= 0.5 for p_yes in drawn.answers])
    if len(judged) < 2:
        raise type(faults[0])("Every image of the prompt or of its rewrite was withheld or blank.")
    state.rates = {
        side: rates(task.benchmark, state.questions, tiles) for side, tiles in judged.items()
    }
    await workspace.checkpoint(drawn.image for drawn in state.tiles)


async def _write_questions(
    state: EvaluationState, settings: Settings, models: Models, journal: Journal
) -> tuple[BenchmarkQuestion, ...]:
    """The checklist that a search would begin with."""
    check_length(state.prompt)
    reading = SearchState(prompt=state.prompt, row_settings=state.task.row_settings)
    reading.usage, parts = state.usage, choose_parts(settings)
    await parts.checklist(Search(reading, settings, models, journal, parts))
    return tuple(
        BenchmarkQuestion(text=q.text, category=q.aspect, kind=q.kind, span=q.span)
        for q in reading.questions
    )


def rates(
    benchmark: Benchmark, questions: Sequence[BenchmarkQuestion], tiles: Sequence[Sequence[bool]]
) -> dict[str, float]:
    """A prompt's marks, from each tile's answers, by the benchmark's own rules."""
    if benchmark == "geneval":
        return dict.fromkeys((OVERALL, questions[0].category), fmean(map(all, tiles)))
    answers = defaultdict(list)
    for tile in tiles:
        for question, answer in zip(questions, tile, strict=True):
            answers[question.category].append(answer)
    # DPG-Bench's categories use the answers as given; only its average heeds dependencies.
    by_category = {category: fmean(given) for category, given in answers.items()}
    return by_category | {
        OVERALL: fmean(fmean(_heeding_parents(questions, tile)) for tile in tiles)
    }


def _heeding_parents(questions: Sequence[BenchmarkQuestion], answers: Sequence[bool]) -> list[bool]:
    """A question fails if a parent has, in one pass in the file's order."""
    marks = list(answers)
    for index, question in enumerate(questions):
        marks[index] &= all(marks[parent] for parent in question.parents)
    return marks
