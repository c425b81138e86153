"""How many images a launch may draw, and how many of them go to the pilot and the audit."""

import math
from dataclasses import dataclass
from typing import Self

from genpilot.configs.settings import SearchSettings, Settings

# The default budget: so many for each prompt, and more for the pilot and the audit, up to a limit.
IMAGES_EACH, IMAGES_EXTRA, MOST_EACH = 8, 1_000, 24
LEAST_MEAN_IMAGES = 3
LEEWAY = 1.1  # By how much a large launch may pass its budget, since its cost is only predicted.

# An image that is worth less than this to the decision, in requirements, is not drawn, however
# much of the budget is left. A user who sets a budget wants it spent, so then the floor is lower.
DEFAULT_FLOOR, SET_FLOOR = 0.024, 0.012

# The pilot takes all of a small launch, and otherwise a third, within these bounds. Under 300
# prompts, too few would be left for their mean cost to be predicted.
SMALL_PILOT, LARGE_PILOT, SMALL_LAUNCH = 200, 1_000, 300
MOST_TACTICS = 5  # That the pilot tries on one prompt.
# The most that the pilot draws of a raced prompt, on average: the original and the winner twice
# each, two other instructions, and the tactics with their control.
RACE_IMAGES = 4 + 2 + MOST_TACTICS + 1

AUDIT_ARMS = 3
# The audit takes 3% of a budget, within these bounds. 450 images give about ±0.04.
SMALL_AUDIT, LARGE_AUDIT = 450, 6_000
# The audit aims for at least this many images in each arm, so a launch with fewer prompts draws
# each on several seeds. A larger one takes one seed, since each more costs three images a prompt.
FEWEST_IN_ARM = 40


def total_images(mean_images: float | None, prompts: int) -> int:
    if mean_images:
        return int(mean_images * prompts)
    return min(IMAGES_EACH * prompts + IMAGES_EXTRA, MOST_EACH * prompts)


def least_threshold(options: SearchSettings) -> float:
    return SET_FLOOR if options.mean_images else DEFAULT_FLOOR


def pilot_size(prompts: int) -> int:
    return prompts if prompts <= SMALL_LAUNCH else min(max(prompts // 3, SMALL_PILOT), LARGE_PILOT)


def audit_images(images: int, prompts: int) -> int:
    """A small launch has images to spare, and needs a larger share of them for a verdict."""
    share = 1 / 4 if images >= 2 * IMAGES_EACH * prompts else 1 / 8
    return int(min(max(0.03 * images, SMALL_AUDIT), LARGE_AUDIT, share * images))


@dataclass(frozen=True)
class Budget:
    """Of a launch of so many new `prompts`, which are ranked in a random order.

    The first `sampled` belong to the pilot, and of those the first `raced` try its arms. The audit
    draws `audited` of them on `audit_seeds` each.
    """

    prompts: int
    images: int
    sampled: int
    raced: int
    audited: int
    audit_seeds: int

    @classmethod
    def of(cls, settings: Settings, prompts: int) -> Self:
        options = settings.search
        images = total_images(options.mean_images, prompts)

        # The audit takes nothing that each prompt needs to draw its original and one rewrite.
        room = images - (options.diagnosis_images + 1) * prompts
        wanted = max(AUDIT_ARMS, audit_images(images, prompts)) if settings.audit else 0
        slots = min(wanted, room) // AUDIT_ARMS
        seeds = max(1, min(slots // prompts, math.ceil(FEWEST_IN_ARM / prompts)))
        if options.max_images:  # Two thirds of a prompt's cap stay for its search.
            seeds = min(seeds, max(1, options.max_images // (3 * AUDIT_ARMS)))
        audited = min(prompts, slots)

        sampled = pilot_size(prompts) if options.runs_pilot else 0
        # Each prompt keeps enough to try one rewrite, however much the race draws.
        kept = options.diagnosis_images - 1 + min(3, 0.7 * images / prompts)
        spare = images - audited * seeds * AUDIT_ARMS - kept * prompts
        raced = min(sampled, max(0, int(spare / max(1, RACE_IMAGES - kept))))
        return cls(prompts, images, sampled, raced, audited, seeds)

    @property
    def search_images(self) -> int:
        """For the pilot and the search together."""
        return self.images - self.audited * self.audit_seeds * AUDIT_ARMS

    @property
    def tactics(self) -> int:
        """How many the pilot tries on a prompt. A small one could not tell them apart anyway."""
        return min(max(self.raced // 60, 1), MOST_TACTICS)

    def audits(self, rank: int) -> bool:
        """Evenly spread, so that the pilot's prompts have their fair share."""
        return rank * self.audited % self.prompts < self.audited
