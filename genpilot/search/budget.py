"""What a prompt may still spend, and the most that it can ever spend."""

import sys

from genpilot.configs.settings import MAX_SEGMENTS, SearchSettings
from genpilot.records import SearchState


def images_left(state: SearchState, options: SearchSettings) -> int:
    """The images that the search can draw and judge, with room still left to confirm."""
    cost = state.cost
    left = options.max_images - cost.images if options.max_images else sys.maxsize
    if options.max_tokens:
        judging = sum(
            state.usage[role].tokens for role in ("answer", "rate") if role in state.usage
        )
        left = min(left, (options.max_tokens - cost.tokens) * cost.images // max(judging, 1))
    return max(0, left - options.confirmation_images)


def most_images(options: SearchSettings) -> int:
    """An upper bound for one prompt, confirmation included."""
    most = options.seeds
    if options.method == "rewrite":
        most += options.seeds
    elif options.method == "genpilot":
        entrants = MAX_SEGMENTS * options.candidates
        heats = entrants * (1 + options.race)
        finals = (options.samples + options.race) * (options.seeds - 1)
        finals += options.race * options.seeds  # The combination of edits.
        most += options.rounds * (heats + finals)
    return min(most + options.confirmation_images, options.max_images or sys.maxsize)
