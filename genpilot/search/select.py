"""Spend a round's images: heats for all candidates, then finals for a sample of them."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from functools import partial
from statistics import fmean

from genpilot.ports import PromptError
from genpilot.records import RESTATEMENT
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


def standing(search: Search, candidate: int) -> float:
    """The score, with a head start for the best prompt so far and for a restatement.

    The best of many samples is partly the one that best exploits the judge's mistakes, and more
    seeds do not show that. So a sample must win clearly. The start multiplies one question's
    P(yes), so that it hides no more in a long prompt than in a short one.
    """
    state = search.state
    trusted = candidate == state.best.id or state.candidates[candidate].tactic == RESTATEMENT
    start = math.pow(search.options.head_start, 1 / len(state.questions)) if trusted else 1
    return state.score(candidate) * start


def ranked(search: Search, candidates: Iterable[int]) -> list[int]:
    """Those that have a score, best first. One that went further in the race ranks higher."""
    state = search.state
    judged = [candidate for candidate in candidates if state.judged(candidate)]
    return sorted(judged, key=lambda c: (-len(state.judged(c)), -standing(search, c), c))


def _near_the_top(search: Search, candidates: Sequence[int]) -> list[int]:
    """Those that may still win. One that has no score yet may."""
    rivals = filter(search.state.judged, [search.state.best.id, *candidates])
    standings = {rival: standing(search, rival) for rival in rivals}
    top = max(standings.values())
    return [c for c in candidates if standings.get(c, top) >= top - NEAR]


def _in_the_race(search: Search, candidate: int) -> bool:
    """In a race, a candidate drops out once it is no better than the leader on the same seeds."""
    state = search.state
    leading = {s.seed: s.value or 0 for s in state.judged(state.best.id)}
    leads = [(s.value or 0) - leading[s.seed] for s in state.judged(candidate) if s.seed in leading]
    return not (search.options.race and leads) or fmean(leads) > search.options.min_gain


async def heats(search: Search, entrants: Sequence[int]) -> list[int]:
    """One image each; in a race, a second for those near the top. Returns the ranking."""
    await score(search, entrants, 1)
    if search.options.race and search.options.seeds > 2:
        await score(search, _near_the_top(search, ranked(search, entrants)), 2)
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
    for candidate in _near_the_top(search, sampled) if options.race else sampled:
        cost = options.seeds - sum(drawn.candidate == candidate for drawn in state.scores)
        if cost <= left and _in_the_race(search, candidate):
            left -= cost
            finalists.append(candidate)
    await score(search, finalists, options.seeds)
    return [candidate for candidate in finalists if state.judged(candidate)]


async def leader(search: Search, finalists: Sequence[int]) -> int:
    """The best prompt so far. Only a higher standing displaces it."""
    state = search.state
    stands = partial(standing, search)
    better = [c for c in finalists if stands(c) > stands(state.best.id)]
    if not better:
        return state.best.id
    top = max(map(stands, better))
    tied = [c for c in better if stands(c) >= top - TIE]
    if len(tied) == 1 or search.options.scorer == "rating":
        return max(tied, key=stands)

    async def merit(candidate: int) -> tuple[float, float, int]:
        worst = state.worst(candidate)
        ratings = await rate(search, await search.picture(worst.image), worst.answers)
        state.scores[state.scores.index(worst)] = worst.model_copy(update={"ratings": ratings})
        return rating_score(ratings), stands(candidate), candidate

    try:
        return max(await together(map(merit, tied)))[-1]
    except PromptError:
        return max(tied, key=stands)
