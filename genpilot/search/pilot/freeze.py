"""The end of the pilot: fit the prior, set the stopping threshold, and share out the budget."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, cycle, islice

import numpy as np

from genpilot.configs.budget import LEEWAY, Budget, least_threshold
from genpilot.configs.playbook import KINDS, Effect, Playbook
from genpilot.configs.settings import Settings
from genpilot.evidence.fitting import Estimate, fit
from genpilot.evidence.model import Array, Indices
from genpilot.evidence.posterior import Evidence, belief_of
from genpilot.evidence.spending import Limits, Outline, images_by_threshold
from genpilot.records import REWRITER, Edit, Kind, Record, SearchState
from genpilot.search.arms import OWN_TEMPLATE, instructions_of, tactics_of
from genpilot.search.context import Allowance
from genpilot.search.decision.weighing import preferences_of
from genpilot.search.pilot.findings import comparisons_of, repairs_of
from genpilot.search.prior import Prior
from genpilot.search.proposal.tactics import suited

# The generator waits for this work, so it is bounded, in questions: about ten seconds for each.
FITTED, IMAGINED = 4_000, 1_500
CAP = 5  # Times its share of the budget, that one prompt may draw. The mean is then predictable.


class PilotResult(Record, frozen=True):
    """`images` are the most that each sampled prompt may draw in all, by key. Any other may draw
    `cap`. The launch stops at `threshold`."""

    playbook: Playbook
    threshold: float
    images: dict[str, int]
    cap: int

    def allowance(self, key: str) -> Allowance:
        return Allowance(self.images.get(key, self.cap), self.threshold)


def freeze(
    states: Sequence[SearchState],
    winner: str,
    start: Prior,
    settings: Settings,
    budget: Budget,
    prompts_beyond: int,
) -> PilotResult:
    """`states` are those of the sampled prompts, failed or not.

    `prompts_beyond` are the catalog's that a later launch will take, whose cost is forecast.
    """
    spare = max(0, budget.search_images - sum(state.cost.images for state in states))
    states = [state for state in states if state.leaders and not state.failure]
    # A sampled prompt has many images already, and takes about half of what it is allowed.
    share = spare / max(budget.prompts - budget.sampled / 2, budget.sampled)
    floor = least_threshold(settings.search)
    playbook = _playbook(states, winner, start, settings)
    prior = Prior(playbook, settings)

    threshold, cap = floor, int(share)
    if states and (others := budget.prompts - budget.sampled):
        threshold, expected = _threshold(states, prior, settings, share, others)
        playbook = playbook.model_copy(update={"threshold": threshold, "expected_images": expected})
        cap = int(CAP * share)
    elif states and prompts_beyond:
        later = Budget.of(settings, prompts_beyond)
        _, expected = _threshold(states, prior, settings, later.images / later.prompts, sys.maxsize)
        playbook = playbook.model_copy(update={"expected_images": expected})

    images = _shared_out(states, prior, int(share * budget.sampled))
    return PilotResult(playbook=playbook, threshold=threshold, images=images, cap=max(cap, 2))


def _playbook(
    states: Sequence[SearchState], winner: str, start: Prior, settings: Settings
) -> Playbook:
    estimate = start.estimate
    if fitted := _first(states, FITTED):
        estimate = fit(
            Evidence.joined([start.evidence_of(s)[0] for s in fitted]), estimate, start.aimed
        )
    instruction = instructions_of(settings)[winner]
    return Playbook(
        prompts=sum(trial.arm == winner for state in states for trial in state.trials),
        instruction=winner,
        instruction_text=None if winner in (REWRITER, OWN_TEMPLATE) else instruction.text,
        comparisons=comparisons_of(states),
        repairs=start.playbook.repairs | repairs_of(states, settings.search.threshold),
        # Rounded, so that the last bits of a sum cannot tell two machines' playbooks apart.
        parameters=replace(
            estimate.parameters,
            **{k: float(f"{v:.3g}") for k, v in vars(estimate.parameters).items()},
        ),
        effects={arm: _effects(estimate, row) for row, arm in enumerate(start.arms)},
    )


def _effects(estimate: Estimate, arm: int) -> dict[Kind, Effect]:
    rows = zip(KINDS, estimate.effects[arm].round(2), estimate.errors[arm].round(2), strict=True)
    return {kind: Effect(mean=mean, error=error) for kind, mean, error in rows}


def _first(states: Sequence[SearchState], questions: int) -> list[SearchState]:
    """As many as hold about so many questions."""
    before = accumulate((len(state.questions) for state in states), initial=0)
    return [state for state, total in zip(states, before, strict=False) if total < questions]


def _threshold(
    states: Sequence[SearchState], prior: Prior, settings: Settings, share: float, prompts: int
) -> tuple[float, float]:
    """The lowest at which so many new prompts keep to their `share`, and their mean images."""
    options, floor = settings.search, least_threshold(settings.search)
    imagined = _first(list(islice(cycle(states), 300)), IMAGINED)
    outlines = [_outline(state, prior, settings) for state in imagined]
    most = min(max(2, int(CAP * share)), options.max_images or sys.maxsize)
    repairs = options.candidates * min(options.rounds, options.patience)
    limits = Limits(most, repairs, options.diagnosis_images)

    def spending(outlines: Sequence[Outline], thresholds: Array) -> Indices:
        preferences = preferences_of(options)
        return images_by_threshold(prior.model, preferences, outlines, thresholds, limits)

    # A first few rule out the thresholds that are far too low, at which searches take longest.
    thresholds = np.geomspace(floor, 10, 150).round(5)
    thresholds = thresholds[
        spending(outlines[: len(outlines) // 8 + 1], thresholds).mean(0) <= 2 * share
    ]
    images = spending(outlines, thresholds)
    mean, error = images.mean(0), images.std(0) * np.sqrt(1 / len(images) + 1 / prompts)
    chosen = int((np.maximum(mean, (mean + 2 * error) / LEEWAY) <= max(share, 1)).argmax())
    return float(thresholds[chosen]), round(float(images[:, chosen].mean()), 2)


def _outline(state: SearchState, prior: Prior, settings: Settings) -> Outline:
    tactics = tactics_of(settings.search)

    def effects(arm: str) -> Indices:
        return prior.effects_of(state, [Edit(segment=None, tactic=arm, text="")])

    def best_tactic(fault: int) -> str:
        kind = state.questions[fault].kind
        return max(suited(state, tactics, [fault]), key=lambda name: prior.effect(name, kind).mean)

    best = [best_tactic(fault) for fault in range(len(state.questions))]
    by_name = {name: effects(name) for name in set(best)}
    return Outline(effects(prior.instruction), np.array([by_name[name] for name in best]))


def _shared_out(states: Sequence[SearchState], prior: Prior, images: int) -> dict[str, int]:
    """Each prompt gets more of these images the more requirements its best text still misses."""

    def need(state: SearchState) -> float:
        right = belief_of(prior.model, prior.evidence_of(state)[0]).right
        return float(np.sqrt((1 - right.mean(2)).sum(1).min()))

    needs = np.array([0, *map(need, states)]).cumsum()
    more = np.diff(np.floor(images * needs / max(needs[-1], 1e-9)))
    return {s.key: s.cost.images + int(own) for s, own in zip(states, more, strict=True)}
