"""Spend a round's images: heats for all candidates, then finals for a sample of them."""

import asyncio
from collections.abc import Iterable, Sequence
from statistics import fmean

from genpilot.ports import PromptError
from genpilot.search.budget import images_left
from genpilot.search.cluster import best_cluster, cluster
from genpilot.search.context import Search, together
from genpilot.search.score import rate, rating_score, score

# Finalists whose scores are this close are told apart by the rating agent.
TIE = 0.01
# One image cannot tell apart candidates that are this close.
NEAR = 0.25


def room_for_entrants(search: Search) -> int:
    """How many candidates a round can take and still bring one of them through the finals."""
    spare = images_left(search.state, search.options) - search.options.seeds
    if spare < 0:
        return 0
    return 1 + (spare // 2 if search.options.race else spare)


def ranked(search: Search, candidates: Iterable[int]) -> list[int]:
    """Those that have a score, best first. One that went further in the race ranks higher."""
    state = search.state
    judged = [candidate for candidate in candidates if state.judged(candidate)]
    return sorted(judged, key=lambda c: (-len(state.judged(c)), -state.score(c), c))


def _in_the_race(search: Search, candidate: int) -> bool:
    """In a race, a candidate drops out once it is no better than the leader on the same seeds."""
    state = search.state
    leading = {s.seed: s.value or 0 for s in state.judged(state.best.id)}
    leads = [(s.value or 0) - leading[s.seed] for s in state.judged(candidate) if s.seed in leading]
    return not (search.options.race and leads) or fmean(leads) > search.options.min_gain


async def heats(search: Search, entrants: Sequence[int]) -> list[int]:
    """One image each; in a race, a second for those near the top. Returns the ranking."""
    state = search.state
    await score(search, entrants, 1)
    if search.options.race and search.options.seeds > 2 and (ranking := ranked(search, entrants)):
        near = [c for c in ranking if state.score(c) >= state.score(ranking[0]) - NEAR]
        await score(search, near, 2)
    return ranked(search, entrants)


async def sample(search: Search, ranking: Sequence[int]) -> list[int]:
    """The paper's sampled set: the best of the best cluster, and in a race the top scorer."""
    state, options = search.state, search.options
    pool = ranking
    if options.clustering and ranking:
        previous = [old for old in state.clusters if old.round == state.clusters[-1].round]
        clusters = await asyncio.to_thread(
            cluster,
            [candidate.text for candidate in state.candidates],
            {candidate: state.score(candidate) for candidate in ranking},
            options.clusters,
            previous,
            len(state.leaders),
        )
        state.clusters += clusters
        pool = [candidate for candidate in ranking if candidate in best_cluster(clusters).members]
    return list(dict.fromkeys([*ranking[: options.race], *pool[: options.samples]]))


async def finals(search: Search, sampled: Sequence[int]) -> list[int]:
    """Draw the sampled candidates again, as far as the budget goes. Returns those drawn."""
    state, options = search.state, search.options
    left, finalists = images_left(state, options), []
    for candidate in sampled:
        cost = options.seeds - sum(drawn.candidate == candidate for drawn in state.scores)
        if cost <= left and _in_the_race(search, candidate):
            left -= cost
            finalists.append(candidate)
    await score(search, finalists, options.seeds)
    return [candidate for candidate in finalists if state.judged(candidate)]


async def leader(search: Search, finalists: Sequence[int]) -> int:
    """The best prompt so far. Only a higher score displaces it."""
    state = search.state
    better = [c for c in finalists if state.score(c) > state.score(state.best.id)]
    if not better:
        return state.best.id
    top = max(map(state.score, better))
    tied = [c for c in better if state.score(c) >= top - TIE]
    if len(tied) == 1 or search.options.scorer == "rating":
        return max(tied, key=state.score)

    async def merit(candidate: int) -> tuple[float, float, int]:
        worst = state.worst(candidate)
        ratings = await rate(search, await search.picture(worst.image), worst.answers)
        state.scores[state.scores.index(worst)] = worst.model_copy(update={"ratings": ratings})
        return rating_score(ratings), state.score(candidate), candidate

    try:
        return max(await together(map(merit, tied)))[-1]
    except PromptError:
        return max(tied, key=state.score)
