"""What several runs have to teach, with one example for each prompt and generator."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from genpilot.analytics.queries import open_run, records
from genpilot.configs.rewriter import generator_name
from genpilot.export import sql
from genpilot.io.manifest import require_manifest
from genpilot.io.storage import Folder

FAIR = 0.58  # Pairs are dropped until length alone names at most this share of the winners.


@dataclass(frozen=True)
class Example:
    """`completion` is the text that ships. It may be learned from if it has `sure`.

    `declined` is the search's text, if a reviewer chose another. `rivals` have their gaps.
    """

    key: str
    generator: str
    source_prompt: str
    completion: str
    sure: float | None
    gain: float | None
    declined: str | None
    patterns: list[str]
    questions: list[str] | None
    decision: str | None
    rivals: dict[str, float] = field(default_factory=dict)

    @property
    def unchanged(self) -> bool:
        return self.completion == self.source_prompt


@dataclass(frozen=True)
class Pair:
    example: Example
    rejected: str
    gain: float | None

    @property
    def lead(self) -> int:
        """By how many characters the winner is longer."""
        return len(self.example.completion) - len(self.rejected)


def read_examples(runs: Sequence[Folder], sure: float, margin: float | None) -> list[Example]:
    """Only with a `margin` are the rivals read."""
    alike = defaultdict(list)
    for example in (example for run in runs for example in _read(run, sure, margin)):
        alike[example.generator, " ".join(example.source_prompt.split())].append(example)
    return sorted(map(_best, alike.values()), key=lambda example: (example.key, example.generator))


def _read(run: Folder, sure: float, margin: float | None) -> Iterator[Example]:
    generator = generator_name(require_manifest(run).settings["generator"])
    rivals: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    with open_run(
        run, "errors", "questions", *("candidates", "text") * (margin is not None)
    ) as database:
        for row in (
            [] if margin is None else records(database, sql("dpo"), margin=margin, sure=sure)
        ):
            rivals[row["key"], row["chosen"]][row["rejected"]] = row["gain"]
        for row in records(database, sql("sft"), sure=sure):
            yield Example(generator=generator, rivals=rivals[row["key"], row["completion"]], **row)


def _best(examples: list[Example]) -> Example:
    """What a reviewer declined in one run is not learned from another."""
    declined = {example.declined for example in examples}
    usable = [replace(e, sure=None, rivals={}) if e.completion in declined else e for e in examples]
    return max(
        usable, key=lambda e: (-1 if e.sure is None else e.sure, bool(e.declined), len(e.rivals))
    )


def pairs_of(examples: Iterable[Example]) -> list[Pair]:
    """One for each example, so chosen that a model cannot get by on writing more, or less."""
    choices = sorted(filter(None, map(_choices, examples)), key=lambda own: len(_signs(own)))
    pairs, balance = [], 0
    for own in choices:  # Those that have no choice come first, and the others make up for them.
        pair = min(own, key=lambda p: (abs(balance + _sign(p)), abs(p.lead), -(p.gain or 0)))
        pairs.append(pair)
        balance += _sign(pair)
    spare = [pair for pair in pairs if _sign(pair) * balance > 0 and not pair.example.declined]
    spare.sort(key=lambda pair: -abs(pair.lead))
    # After dropping d of them, the longer or shorter side wins (n + |balance| - 2d) / 2(n - d).
    for dropped in range(min(len(spare), len(pairs) // 2) + 1):
        if len(pairs) + abs(balance) - 2 * dropped <= 2 * FAIR * (len(pairs) - dropped):
            gone = set(map(id, spare[:dropped]))
            return [pair for pair in pairs if id(pair) not in gone]
    return pairs


def length_accuracy(pairs: Sequence[Pair]) -> float:
    """How often the better of "the longer wins" and "the shorter wins" is right."""
    return (1 + abs(fmean(map(_sign, pairs)))) / 2


def _choices(example: Example) -> list[Pair]:
    if example.declined:
        return [Pair(example, example.declined, None)]
    trusted = example.unchanged or example.sure is not None
    return [Pair(example, *rival) for rival in example.rivals.items() if trusted]


def _sign(pair: Pair) -> int:
    return (pair.lead > 0) - (pair.lead < 0)


def _signs(pairs: Iterable[Pair]) -> set[int]:
    return set(map(_sign, pairs))
