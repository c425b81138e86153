"""What a job has cost, and what the rest will, from what its folder has measured."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from statistics import fmean
from typing import NamedTuple

import pyarrow as pa
from scipy.special import stdtrit

from genpilot.configs.budget import RACE_IMAGES, audit_images, pilot_size, total_images
from genpilot.io.launches import Tariff, Terms
from genpilot.io.pilots import playbook_of
from genpilot.io.plan import Launch
from genpilot.io.presence import Shift, read_shifts
from genpilot.io.progress import Progress
from genpilot.io.shards import committed, read_table
from genpilot.io.storage import Folder
from genpilot.io.tables import TEXT, USAGE
from genpilot.records import Usage

WINDOW = 500  # Only so many of the latest prompts count.
PACED = 2_000  # And the latest shifts that drew so many images.
DRIFT = 0.15  # The share by which the rest may differ from a sample, beyond chance.
# And from a playbook's expectation, since the rest will have a pilot of their own.
MISJUDGED = 0.4
COSTS = pa.schema({"prompt": TEXT, "usage": USAGE})

Cost = tuple[int, dict[str, Usage]]  # A prompt's length, and its usage by role.


class Range(NamedTuple):
    low: float
    high: float

    def times(self, low: float, high: float | None = None) -> "Range":
        return Range(self.low * low, self.high * (low if high is None else high))

    def plus(self, other: "Range") -> "Range":
        return Range(self.low + other.low, self.high + other.high)


@dataclass(frozen=True)
class Forecast:
    """For `prompts` more, from a random sample of `pilot` prompts. What cannot be known is None."""

    prompts: int
    pilot: int
    terms: Terms
    images: Range
    tokens: Range | None
    hours: Range | None
    money: Range | None

    @property
    def basis(self) -> str:
        if self.pilot:
            return f"Forecast from a random sample of {self.pilot:,} finished prompts."
        return (
            "No random sample of this catalog has finished, so this is only the budget. Run one "
            "with --sample 200, and the rest is forecast from it."
        )

    @property
    def figures(self) -> dict[str, str]:
        """As they are shown everywhere."""
        unknown, terms = "unknown without a sample", self.terms
        capped = (
            f"{unknown}; each prompt is capped at {terms.tokens:,}" if terms.tokens else unknown
        )
        money = "unknown: the settings give no prices" if terms.tariff is None else unknown
        if self.money and terms.tariff:
            whole = self.pilot and (self.hours or not terms.tariff.hour)
            money = f"{_span(self.money, 2)} {terms.tariff.currency}"
            money += "" if whole else ", and more for what is unknown above"
        workers = f", with {terms.workers:,} workers" * (terms.workers > 1)
        return {
            "Images": _span(self.images),
            "Tokens": _span(self.tokens) if self.tokens else capped,
            "Time": f"{duration(self.hours)}{workers}" if self.hours else unknown,
            "Money": money,
        }


@dataclass(frozen=True)
class LiveProgress(Progress):
    left: Forecast | None = None


class Spent(NamedTuple):
    """`hours` are the workers', added up. A folder of format 1 has none."""

    cost: Usage
    hours: float
    money: float | None
    currency: str

    @property
    def line(self) -> str:
        parts = [f"{self.cost.images:,} images", f"{self.cost.tokens:,} tokens"]
        parts += [f"{duration(Range(self.hours, self.hours))} of work"] * bool(self.hours)
        parts += [] if self.money is None else [f"{self.money:,.2f} {self.currency}"]
        return ", ".join(parts)


def spent(folder: Folder, usage: Mapping[str, Usage], terms: Terms | None) -> Spent:
    hours = sum(shift.loading + shift.seconds for shift in read_shifts(folder).values()) / 3_600
    cost, tariff = sum(usage.values(), Usage()), terms and terms.tariff
    if not tariff:
        return Spent(cost, hours, None, "")
    talk = sum(starmap(tariff.for_tokens, usage.items()))
    money = tariff.image * cost.images + talk + tariff.hour * hours
    return Spent(cost, hours, money, tariff.currency)


def forecast(
    folder: Folder, terms: Terms, prompts: int, length: float, like: Mapping[int, Launch]
) -> Forecast:
    """`length` is the mean of the prompts that are left, in characters.

    Only what the `like` launches have finished counts, since a catalog's first rows may be its
    easy ones.
    """
    tariff, done = terms.tariff or Tariff(), set(committed(folder))
    sample, piloted = _sample(folder, like, done)
    bounds = Range(terms.images[0] * prompts, terms.most_images(prompts))
    images, tokens, talk = bounds, None, Range(0, 0)
    if sample:
        longer = length / fmean(size for size, _ in sample)

        def total(measure: Callable[[str, Usage], float]) -> Range:
            costs = [sum(starmap(measure, usage.items())) for _, usage in sample]
            return _total(costs, prompts).times(min(1, longer), max(1, longer))

        drawn = expected = total(lambda _, used: used.images)
        if piloted:
            sampled = max(n for n, launch in like.items() if done & set(launch.shards))
            expected = _searched(folder, sampled, prompts) or bounds
        if terms.images[1] is None and any(launch.beyond for launch in like.values()):
            expected = expected.plus(Range(0, _overhead(terms, prompts)))
        images = Range(*(min(max(end, bounds.low), bounds.high) for end in expected))

        # Some tokens go with the prompts and some with the images, so both cases are covered.
        fewer = min(1, images.low / drawn.low) if drawn.low else 1
        more = max(1, images.high / drawn.high) if drawn.high else 1
        tokens = total(lambda _, used: used.tokens).times(fewer, more)
        talk = total(tariff.for_tokens).times(fewer, more)
    hours = _hours(list(read_shifts(folder).values()), terms, prompts, images)
    rent = (hours or Range(0, 0)).times(tariff.hour * min(terms.workers, prompts))
    money = images.times(tariff.image).plus(talk).plus(rent)
    return Forecast(
        prompts, len(sample), terms, images, tokens, hours, money if money.high else None
    )


def _sample(folder: Folder, like: Mapping[int, Launch], done: set[str]) -> tuple[list[Cost], bool]:
    """The latest finished prompts, and whether they are a pilot's, which cost more than others.

    Only whole shards count: the cheap prompts end first.
    """
    shards = [shard for launch in like.values() for shard in launch.shards if shard in done]
    piloted = {shard for launch in like.values() for shard in launch.pilot_shards}
    others = [shard for shard in shards if shard not in piloted]
    found: list[Cost] = []
    for shard in reversed(others or shards):
        for row in read_table(folder, "results", shard, COSTS).to_pylist():
            usage = {role.pop("role"): Usage(**role) for role in row["usage"]}
            found.append((len(row["prompt"]), usage))
        if len(found) >= WINDOW:
            break
    return found, not others


def _searched(folder: Folder, launch: int, prompts: int) -> Range | None:
    """The images that so many prompts take outside a pilot, as a launch's playbook expects."""
    playbook = playbook_of(folder, launch)
    if not (playbook and playbook.expected_images):
        return None
    return Range(1 - MISJUDGED, 1 + MISJUDGED).times(prompts * playbook.expected_images)


def _overhead(terms: Terms, prompts: int) -> float:
    """About the most that another launch's pilot and audit add."""
    audit = audit_images(total_images(terms.mean_images, prompts), prompts) if terms.audited else 0
    return pilot_size(prompts) * RACE_IMAGES / 2 + audit


def _total(sample: Sequence[float], count: int) -> Range:
    """A 95% prediction interval for the sum of `count` more, widened for drift."""
    size, mean = len(sample), fmean(sample)
    # A few prompts that happen to agree must not pass for certainty.
    variance = (sum((value - mean) ** 2 for value in sample) + (mean / 2) ** 2) / size
    margin = float(stdtrit(size + 1, 0.975)) * math.sqrt(variance * count * (1 + count / size))
    return Range(max(0, count * mean - margin), count * mean + margin).times(1 - DRIFT, 1 + DRIFT)


def _hours(shifts: list[Shift], terms: Terms, prompts: int, images: Range) -> Range | None:
    """A pilot's workers are part idle. If the models were busy all the same, its pace holds.

    If they were not, as hosted ones never are, a worker with every slot filled is that much faster.
    """
    # A job that draws nothing is paced by its prompts.
    unit, work = (
        ("images", images)
        if terms.images[0]
        else ("prompts", Range(1 - DRIFT, 1 + DRIFT).times(prompts))
    )
    latest, drawn = list[Shift](), 0
    for shift in sorted(shifts, key=lambda shift: -shift.beat):
        if drawn < PACED:
            latest.append(shift)
            drawn += getattr(shift, unit)
    if not (drawn and prompts):
        return None
    workers = min(terms.workers, prompts)
    slots = min(terms.concurrency, prompts / workers)
    paces = sum(s.seconds for s in latest), sum(s.prompt_seconds for s in latest) / slots
    fastest, slowest = (pace / drawn / workers / 3_600 for pace in sorted(paces))
    loading = max(shift.loading for shift in latest) / 3_600
    return work.times(fastest, slowest).plus(Range(0, loading))


def duration(hours: Range) -> str:
    units = {"hours": 1, "minutes": 60, "seconds": 3_600}
    name = next((name for name, unit in units.items() if hours.high * unit >= 2), "seconds")
    return f"{_span(hours.times(units[name]), int(name == 'hours'))} {name}"


def _span(span: Range, decimals: int = 0) -> str:
    """Rounded outwards to three figures, which is all that a forecast knows."""
    step = max(10 ** (math.floor(math.log10(span.high or 1)) - 2), 10**-decimals)
    if span.low == span.high:
        return f"{span.low:,.{decimals}f}"
    low, high = math.floor(span.low / step) * step, math.ceil(span.high / step) * step
    decimals *= step < 1
    return f"{low:,.{decimals}f} to {high:,.{decimals}f}"
