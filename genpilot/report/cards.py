"""A prompt's card, as the report and the review both show it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from genpilot.io.decisions import Decision
from genpilot.io.manifest import read_manifest
from genpilot.io.shards import rows_by_key
from genpilot.io.storage import Folder
from genpilot.io.tables import Row
from genpilot.records import ORIGINAL
from genpilot.report.clusters import Chart, chart
from genpilot.report.diff import Run, word_diff

Tables = Mapping[str, list[Row]]

PARTS = ("results", "candidates", "scores", "errors")
RUNNERS_UP = 3
# Format 1 gave no reasons.
UNEXPLAINED = {
    "improved": "It scored higher than the original.",
    "already_good": "Its images pass every question.",
    "no_gain": "No rewrite proved better.",
}


@dataclass(frozen=True)
class Method:
    """What a folder's settings mean for the words on its cards."""

    threshold: float = 0.5
    takes_any: bool = False
    picks_images: bool = False
    draws: bool = True

    @classmethod
    def of(cls, folder: Folder) -> "Method":
        if not (manifest := read_manifest(folder)):
            return cls()
        search = manifest.settings["search"]
        return cls(
            search["threshold"],
            search["policy"] == "rewrite" and manifest.format_version == 1,
            search["policy"] == "best-of-n",
            manifest.job == "search",
        )

    def label(self, status: str) -> str:
        """Format 1 called a rewrite improved even if it was taken whatever it scored."""
        if self.takes_any and status == "improved":
            return "rewritten"
        if not self.draws and status == "no_gain":
            return "kept"
        return "best_image_kept" if self.picks_images and status == "no_gain" else status


class Check(NamedTuple):
    """A question's mean P(yes) on each side. `state` is empty if it passes on both."""

    question: str
    before: float
    after: float
    state: str
    errors: list[Row]


class Round(NamedTuple):
    number: int
    candidates: list[Row]


@dataclass
class Card:
    """`tables` has the prompt's rows, if it has a result. `images` has each kind's source."""

    key: str | None
    prompt: str
    status: str
    method: Method
    tables: Tables = field(default_factory=lambda: defaultdict(list))
    images: Mapping[str, str] = field(default_factory=dict)
    decision: Decision | None = None
    failure: str | None = None

    @property
    def result(self) -> Row | None:
        return next(iter(self.tables["results"]), None)

    @property
    def label(self) -> str:
        return self.method.label(self.status)

    @property
    def rewrite(self) -> str:
        """The text that the search returned, which may be the prompt."""
        return str(self.result["optimized_prompt"]) if self.result else self.prompt

    @property
    def text(self) -> str:
        """The text that ships."""
        return (self.decision and self.decision.text) or self.rewrite

    @property
    def reason(self) -> str | None:
        if not self.result:
            return self.failure
        return self.result["reason"] or UNEXPLAINED.get(self.label)

    @cached_property
    def diff(self) -> list[Run]:
        return word_diff(self.prompt, self.rewrite)

    @property
    def patterns(self) -> list[str]:
        return sorted({error["pattern"] for error in self.tables["errors"]})

    @cached_property
    def checks(self) -> list[Check]:
        if not ((result := self.result) and result["questions"]):
            return []
        purpose = "confirmation" if result["confirmed"] and result["confirmation"] else "search"
        scores = [s for s in self.tables["scores"] if s["purpose"] == purpose and s["answers"]]
        before, after = (
            map(fmean, zip(*(s["answers"] for s in scores if s["candidate"] == own), strict=True))
            for own in (ORIGINAL, result["candidate"])
        )
        checks = []
        for place, (question, old, new) in enumerate(
            zip(result["questions"], before, after, strict=True)
        ):
            errors = {e["explanation"]: e for e in self.tables["errors"] if e["question"] == place}
            was, now = (mean >= self.method.threshold for mean in (old, new))
            fixed = not was or any(error["fixed"] for error in errors.values())
            state = "fixed" * fixed if now else "broken" if was else "wrong"
            checks.append(Check(question["text"], old, new, state, list(errors.values())))
        return checks

    @property
    def runners_up(self) -> list[Row]:
        """The best of the other rewrites that were drawn."""
        taken = (ORIGINAL, self.result and self.result["candidate"])
        others = [c for c in self.tables["candidates"] if c["candidate"] not in taken]
        return sorted((c for c in others if c["score"] is not None), key=_rank)[:RUNNERS_UP]

    @property
    def rounds(self) -> list[Round]:
        """Every candidate, the drawn ones first."""
        rows = sorted(self.tables["candidates"], key=_rank)
        numbers = sorted({row["round"] for row in rows} - {0})
        return [Round(n, [row for row in rows if row["round"] == n]) for n in numbers]

    @cached_property
    def chart(self) -> Chart | None:
        return chart(self.tables["candidates"], self.result["candidate"]) if self.result else None


def _rank(candidate: Row) -> tuple[Any, ...]:
    gain, score = candidate["expected_gain"] or 0, candidate["score"] or 0
    return (
        candidate["score"] is None,
        bool(candidate["rejection"]),
        -gain,
        -score,
        -candidate["images"],
    )


def read_tables(
    folder: Folder, places: Mapping[str, str], names: Sequence[str] = PARTS
) -> dict[str, Tables]:
    """Some prompts' rows of each named table, given each key's shard."""
    found: dict[str, dict[str, list[Row]]] = {key: defaultdict(list) for key in places}
    jobs = [(name, shard) for name in names for shard in set(places.values())]

    def read(name: str, shard: str) -> list[Row]:
        return list(rows_by_key(folder, name, {k: s for k, s in places.items() if s == shard}))

    with folder.readers() as pool:
        for (name, _), rows in zip(jobs, pool.map(lambda job: read(*job), jobs), strict=True):
            for row in rows:
                found[row["key"]][name].append(row)
    return dict(found)
