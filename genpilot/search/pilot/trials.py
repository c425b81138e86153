"""What the pilot draws of one prompt."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from random import Random
from statistics import fmean

from genpilot.configs.budget import Budget
from genpilot.ports import WITHHELD, PromptError
from genpilot.records import EARLIER, ORIGINAL, Score, Stage, Trial
from genpilot.search.context import Search
from genpilot.search.diagnosis.branches import analyze
from genpilot.search.optimize import begin
from genpilot.search.pilot.race import STEPS, Standings
from genpilot.search.proposal.entry import entrants
from genpilot.search.proposal.rewriters import has_earlier, write_openings
from genpilot.search.proposal.tactics import plans_for, suited
from genpilot.search.scoring import next_seed, score_at
from genpilot.search.seeds import derive


async def run_trials(
    search: Search, step: int, standings: Standings, budget: Budget, rank: int
) -> None:
    """A third of the raced prompts joins at each step, and tries the instructions that are left."""
    state, last = search.state, step == STEPS - 1
    if state.pilot_steps > step:
        return
    await begin(search)
    joins = rank % STEPS <= step or len(standings.instructions) == 1
    if rank >= budget.raced or not joins or (state.openings and not last):
        return

    # A fault here costs only a trial. If it recurs in the search, it is the prompt's.
    with suppress(PromptError):
        if not await _earlier_passes(search):
            await _try_instructions(search, standings.instructions, seeds=1)
            if standings.in_doubt:
                await _try_instructions(search, standings.instructions, seeds=2)
            if last:
                await _try_tactics(search, [*standings.instructions, EARLIER], budget.tactics)
    state.pilot_steps = step + 1
    await search.save()


async def _earlier_passes(search: Search) -> bool:
    """A rewrite from an earlier run goes first, and if it still works, it needs no rival."""
    if not has_earlier(search):
        return False
    await _try_instructions(search, [EARLIER], seeds=1)
    earlier = search.state.openings.get(EARLIER, ORIGINAL)
    return earlier != ORIGINAL and bool(search.state.judged(earlier)) and not search.faults(earlier)


async def _try_instructions(search: Search, names: Sequence[str], seeds: int) -> None:
    """A rewrite that the guard refuses leaves the original, and so makes no difference."""
    state = search.state
    if new := [name for name in names if name not in state.openings][: search.images_left]:
        await write_openings(search, new)
    texts = {name: state.openings[name] for name in names if name in state.openings}
    places = [(text, seed) for text in (ORIGINAL, *texts.values()) for seed in range(seeds)]
    if sum(seed >= len(state.drawn(text)) for text, seed in set(places)) > search.images_left:
        return
    await score_at(search, places)

    questions = range(len(state.questions))
    for name, text in texts.items():
        control, images = (state.drawn(own)[:seeds] for own in (ORIGINAL, text))
        _record(search, "instruction", name, images, control, questions)


async def _try_tactics(search: Search, openings: Sequence[str], most: int) -> None:
    """Repair the best text so far by tactics chosen at random, if it still fails.

    The images that revealed its faults are biased low, so the control is a new one.
    """
    state, tactics = search.state, search.parts.refiner.tactics
    texts = [ORIGINAL, *(state.openings.get(name, ORIGINAL) for name in openings)]
    parent = state.candidates[max(filter(state.judged, texts), key=state.score)]
    if not search.faults(parent.id) or search.images_left < 2:
        return
    await analyze(search)

    faults = search.faults(parent.id)
    names = suited(state, tactics, faults[:1])
    random = Random(derive(search.settings.seed, state.seed_key, "tactics"))
    names = random.sample(names, min(len(names), most, max(0, search.images_left - 1)))
    if not (faults and names):
        return
    orders = [
        search.parts.refiner.order(
            search,
            parent,
            faults,
            plans_for(search, parent, faults, lambda *_, own=name: repeat(own)),
        )
        for name in names
    ]
    found = zip(names, await entrants(search, orders), strict=True)
    if not (repairs := {name: admitted[0] for name, admitted in found if admitted}):
        return

    seed = next_seed(search, parent.id)
    control, *images = await score_at(search, ((c, seed) for c in (parent.id, *repairs.values())))
    for name, image in zip(repairs, images, strict=True):
        kinds = tactics[name].kinds
        aimed = [fault for fault in faults if not kinds or state.questions[fault].kind in kinds]
        _record(search, "tactic", name, [image], [control], aimed or faults)


def _record(
    search: Search,
    stage: Stage,
    arm: str,
    images: Sequence[Score],
    controls: Sequence[Score],
    questions: Sequence[int],
) -> None:
    """It replaces any earlier trial of the arm. A withheld image passes nothing."""

    def passes(image: Score, question: int) -> bool:
        return bool(image.answers) and image.answers[question] >= search.options.threshold

    pairs = [
        pair
        for pair in zip(images, controls, strict=True)
        if all(image.missing in (None, *WITHHELD) for image in pair)
    ]
    if pairs:
        differences = {
            question: fmean(passes(new, question) - passes(old, question) for new, old in pairs)
            for question in questions
        }
        trial = Trial(stage=stage, arm=arm, candidate=images[0].candidate, differences=differences)
        search.state.trials = [*(t for t in search.state.trials if t.arm != arm), trial]
