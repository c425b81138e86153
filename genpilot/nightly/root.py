"""The folder that holds the nights. What later nights need lies outside their dated folders."""

import re
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from genpilot.evaluation.compare import Change
from genpilot.evaluation.statistics import Figure
from genpilot.io.manifest import MANIFEST
from genpilot.io.storage import Folder
from genpilot.ports import UsageError

NIGHTS, STANDING, BASELINE = "_nights", "_standing", "baseline.txt"
LATEST = "latest"  # In place of a date, it takes the pin away.
DATE = re.compile(r"\d{4}-\d\d-\d\d[\w.-]*")

Status = Literal["ok", "regression", "unscored"]


class Scores(BaseModel):
    """One evaluator's. Each side's `changes` run from the baseline to tonight."""

    figures: list[Figure]
    paired: bool = True  # False if it was not given the originals.
    changes: dict[str, list[Figure]] = {}
    fallen: dict[str, list[str]] = {}


class Night(BaseModel):
    """`scores` are by evaluator: "judge", and the official ones. `moved` has the extremes only."""

    date: str
    status: Status
    baseline: str | None
    evaluation: str
    generator: str
    regressions: list[str]
    gaps: list[str]
    differences: list[str]
    notes: list[str]
    scores: dict[str, Scores]
    moved: list[Change]
    searched: int
    searched_again: int = 0
    fault: str | None = None  # Of the search that followed the verdict.


class Stand(BaseModel, frozen=True):
    text: str
    questions: list[dict[str, Any]]


class Standing(BaseModel, frozen=True):
    """Each prompt's text and pinned questions, by key, and the path of the latest search."""

    prompts: dict[str, Stand] = {}
    search: str | None = None


class Root:
    def __init__(self, url: str) -> None:
        self.folder = Folder(url)
        if self.folder.exists(MANIFEST) or self.folder.fs.isfile(self.folder.root):
            raise UsageError(f"{url} is a file or a run's folder. The nights need a new folder.")

    def nights(self) -> list[Night]:
        paths = (f"{NIGHTS}/{date}.json" for date in self.folder.names(NIGHTS, ".json"))
        return [Night.model_validate_json(self.folder.read(path)) for path in paths]

    def record(self, night: Night) -> None:
        self.folder.replace(f"{NIGHTS}/{night.date}.json", night.model_dump_json().encode())

    def is_kept(self, date: str) -> bool:
        return self.folder.exists(f"{date}/{MANIFEST}")

    def pinned(self) -> str | None:
        with suppress(FileNotFoundError):
            return self.folder.read(BASELINE).decode().strip()
        return None

    def baseline(self, date: str, pin: str | None) -> Night | None:
        """The pinned night, or else the latest good one before `date`. `pin` overrules the file."""
        nights, pin = {night.date: night for night in self.nights()}, pin or self.pinned() or LATEST
        if pin == LATEST:
            good = [n.date for n in nights.values() if n.date < date and n.status == "ok"]
            if not good:
                return None
            pin = max(good, key=lambda own: (self.is_kept(own), own))
        if pin == date:
            return None
        if pin not in nights or not self.is_kept(pin):
            raise UsageError(
                f"{self.folder.url} has no finished night {pin}, to be the baseline. Name another "
                f"with --baseline: a date, {LATEST}, or {date} to start anew."
            )
        if gaps := nights[pin].gaps:
            raise UsageError(f"The night {pin} cannot be the baseline: {gaps[0]}.")
        return nights[pin]

    def pin(self, date: str) -> None:
        self.folder.replace(BASELINE, f"{date}\n".encode())

    def standing(self, date: str) -> Standing:
        """As the latest night before `date` left it."""
        earlier = [name for name in self.folder.names(STANDING, ".json") if name < date]
        if not earlier:
            return Standing()
        return Standing.model_validate_json(self.folder.read(f"{STANDING}/{earlier[-1]}.json"))

    def hand_on(self, date: str, standing: Standing, final: bool) -> None:
        """What is not `final` never replaces what an earlier launch of this night left."""
        write = self.folder.replace if final else self.folder.create
        write(f"{STANDING}/{date}.json", standing.model_dump_json().encode())

    def take_back(self, date: str) -> None:
        with suppress(FileNotFoundError):
            self.folder.delete(f"{STANDING}/{date}.json")
