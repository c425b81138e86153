"""What a job has cost, and what the rest will, from what its folder has measured."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from statistics import fmean
from typing import NamedTuple

import pyarrow as pa
from scipy.special import stdtrit

from genpilot.io.launches import Tariff, Terms
from genpilot.io.playbooks import PLAYBOOK, read_playbook
from genpilot.io.presence import Shift, read_shifts
from genpilot.io.progress import Progress
from genpilot.io.shards import committed, read_table
from genpilot.io.storage import Folder
from genpilot.io.tables import TEXT, USAGE
from genpilot.records import INHERITED, Usage

WINDOW = 500  # Only so many of the latest prompts count, since the playbook changes the cost.
PACED = 2_000  # And the latest shifts that drew so many images.
DRIFT = 0.15  # The share by which the rest may differ from a pilot, beyond chance.
PILOT = pa.schema({"prompt": TEXT, "usage": USAGE})


class Range(NamedTuple):
    low: float
    high: float

    def times(self, low: float, high: float | None = None) -> "Range":
        return Range(self.low * low, self.high * (low if high is None else high))

    def plus(self, other: "Range") -> "Range":
        return Range(self.low + other.low, self.high + other.high)


@dataclass(frozen=True)
class Forecast:
    """For `prompts` more, from a `pilot` of so many. What cannot be known is None."""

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
            return f"Forecast from the latest {self.pilot:,} finished prompts."
        return (
            "No pilot has finished in this folder, so this is only the budget. Run one with "
            "--limit 200, and the rest is forecast from it."
        )

    @property
    def figures(self) -> dict[str, str]:
        """As they are shown everywhere."""
        unknown, terms = "unknown without a pilot", self.terms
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


def forecast(folder: Folder, terms: Terms, prompts: int, length: float) -> Forecast:
    """`length` is the mean of the prompts that are left, in characters."""
    pilot, tariff = _pilot(folder), terms.tariff or Tariff()
    images, tokens, talk = Range(*terms.images).times(prompts), None, Range(0, 0)
    if pilot:
        # The first rows of a sorted catalog may be its short ones, and long ones ask more.
        longer = length / fmean(size for size, _ in pilot)
        may_give_up = terms.learns and not _has_found_help(folder)

        def total(measure: Callable[[str, Usage], float]) -> Range:
            sample = [sum(starmap(measure, usage.items())) for _, usage in pilot]
            low, high = _total(sample, prompts)
            # If it gives up, every prompt will cost what the cheapest do now.
            least = prompts * min(sample) * (1 - DRIFT)
            low = least if may_give_up else max(low, least)
            return Range(low, high).times(min(1, longer), max(1, longer))

        drawn, tokens = total(lambda _, used: used.images), total(lambda _, used: used.tokens)
        images = Range(*(min(max(end, images.low), images.high) for end in drawn))
        talk = total(tariff.for_tokens)
    hours = _hours(list(read_shifts(folder).values()), terms, prompts, images)
    rent = (hours or Range(0, 0)).times(tariff.hour * min(terms.workers, prompts))
    money = images.times(tariff.image).plus(talk).plus(rent)
    return Forecast(
        prompts, len(pilot), terms, images, tokens, hours, money if money.high else None
    )


def _pilot(folder: Folder) -> list[tuple[int, dict[str, Usage]]]:
    """Each prompt's length and usage. Only whole shards count: the cheap prompts end first."""
    found: list[tuple[int, dict[str, Usage]]] = []
    for shard in reversed(committed(folder)):
        for row in read_table(folder, "results", shard, PILOT).to_pylist():
            usage = {role.pop("role"): Usage(**role) for role in row["usage"]}
            found.append((len(row["prompt"]), usage))
        if len(found) >= WINDOW:
            break
    return found


def _has_found_help(folder: Folder) -> bool:
    """A playbook that finds no tactic to help ends by searching no prompt."""
    playbook = read_playbook(folder, PLAYBOOK)
    chapters = playbook.kinds.values() if playbook else ()
    effects = (pair for chapter in chapters for pair in chapter.effects.items())
    return any(effect.interval[0] > 0 for tactic, effect in effects if tactic != INHERITED)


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
        if terms.images[1]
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
