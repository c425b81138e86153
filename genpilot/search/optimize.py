"""Test-time prompt optimization (section 3.4): the loop for one prompt."""

from genpilot.configs.settings import MAX_PROMPT_LENGTH, Settings
from genpilot.ports import Journal, Models, TooLong
from genpilot.records import ORIGINAL, SearchState, StopReason
from genpilot.search import baselines, select
from genpilot.search.conclude import conclude
from genpilot.search.confirm import confirm
from genpilot.search.context import Search
from genpilot.search.diagnose import diagnose
from genpilot.search.memory import remember
from genpilot.search.refine import combine, refine


async def optimize(
    state: SearchState, settings: Settings, models: Models, journal: Journal
) -> None:
    """Carry `state` on from wherever it stands until it has a result."""
    if len(state.prompt) > MAX_PROMPT_LENGTH:
        raise TooLong(
            f"The prompt has {len(state.prompt):,} characters; the limit is {MAX_PROMPT_LENGTH:,}."
        )
    if state.result:
        return
    search = Search(state, settings, models, journal)
    if not state.leaders:
        await diagnose(search)
        await search.save()
    while not (reason := stop_reason(search)):
        state.leaders.append(await ROUNDS[search.options.method](search))
        await search.save()
    testing = state.best.id != ORIGINAL and search.options.accept == "confirmed"
    state.result = conclude(
        search, reason, await confirm(search, state.best.id) if testing else None
    )
    await search.save()


async def play_round(search: Search) -> int:
    """One round, starting from the best prompt so far. Returns the best prompt after it."""
    entrants = await refine(search, select.room_for_entrants(search))  # Equation 6.
    ranking = await select.heats(search, entrants)  # Equation 7.
    sampled = await select.sample(search, ranking)  # Equations 8 and 9.
    combined = await combine(search, ranking) if search.options.race else []
    finalists = await select.finals(search, [*combined, *sampled])
    if search.options.memory:
        await remember(search, [*combined, *sampled])  # Equation 10.
    return await select.leader(search, finalists)


def stop_reason(search: Search) -> StopReason | None:
    state, options = search.state, search.options
    if options.method != "genpilot":
        return "rounds" if state.rounds else None
    if not search.failing(state.best.id):
        return "passed"
    if state.rounds >= options.rounds:
        return "rounds"
    unbeatable = options.race and state.rounds and select.standing(search, state.best.id) >= 1
    if unbeatable or state.leaders.count(state.best.id) > options.patience:
        return "stalled"
    return None if select.room_for_entrants(search) else "budget"


ROUNDS = {
    "genpilot": play_round,
    "best-of-n": baselines.best_of_n,
    "rewrite": baselines.rewrite_once,
}
