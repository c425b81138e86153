"""`run.json`: what shaped the results in a folder."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from textwrap import shorten
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from genpilot.configs.settings import SEATS
from genpilot.configs.upgrades import upgraded_search
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.redaction import redacted

MANIFEST = "run.json"
FORMAT_VERSION = 3

# The settings that a pilot's measurements are about.
MEASURED = ("generator", "agent", "judge", "refiner", "rewriter", "roles")
MEASURED_IN_SEARCH = (
    *("instructions", "only_instructions", "tactics", "only_tactics"),
    *("add_detail", "threshold", "questions"),
)


class Provenance(BaseModel, frozen=True):
    """What any job's results came from. `weights` has the fingerprints of local ones."""

    format_version: int = FORMAT_VERSION
    settings: Any
    templates: str
    revisions: dict[str, str]
    weights: dict[str, str] = {}
    packages: dict[str, str]

    @abstractmethod
    def check_against(self, stored: Self, folder: Folder) -> None:
        """Raise `UsageError` if work under this may not join the folder's."""

    def changed_weights(self, stored: Self) -> list[str]:
        return [name for name, own in self.weights.items() if stored.weights.get(name, own) != own]


class Manifest(Provenance, frozen=True):
    settings: dict[str, Any]
    job: str = "search"

    def measures_like(self, other: "Manifest") -> bool:
        """Whether what a pilot measured under the one holds under the other."""

        def shaped_by(own: Manifest) -> list[Any]:
            sections = [(own.settings.get(name), own.revisions.get(name)) for name in MEASURED]
            search = [own.settings["search"].get(name) for name in MEASURED_IN_SEARCH]
            return [own.templates, sections, search]

        return shaped_by(self) == shaped_by(other) and not self.changed_weights(other)

    def check_against(self, stored: "Manifest", folder: Folder) -> None:
        """A folder never mixes two searches."""
        afresh = f"give another --output, with --from {folder.url} to keep what it has found."
        if stored.job != self.job:
            raise UsageError(
                f"{folder.url} holds a {stored.job}, not a {self.job}. Give another --output."
            )
        if self.job != "search":  # `--from` takes nothing from a folder of rewrites.
            afresh = "give another --output, which starts again from the first prompt."
        if (stored.format_version, stored.templates) != (self.format_version, self.templates):
            raise UsageError(
                f"{folder.url} was begun by a release of GenPilot that searches differently. It "
                f"still opens in every other command. To go on, {afresh}"
            )
        lines = [*differences(stored.settings, self.settings)]
        lines = lines or [
            f"{name}: its files have changed" for name in self.changed_weights(stored)
        ]
        if changes := "".join(f"\n  {line}" for line in lines):
            raise UsageError(
                f"{folder.url} holds work done with other settings:{changes}\n"
                f"Use the earlier settings to go on, or {afresh}"
            )


Kind = TypeVar("Kind", bound=Provenance)


def read_manifest(folder: Folder) -> Manifest | None:
    return read_provenance(folder, Manifest)


def read_provenance(folder: Folder, kind: type[Kind]) -> Kind | None:
    try:
        stored = json.loads(folder.read(MANIFEST))
        if stored["format_version"] > FORMAT_VERSION:
            raise UsageError(
                f"{folder.url} has format version {stored['format_version']}, and this GenPilot "
                f"reads up to {FORMAT_VERSION}. Upgrade GenPilot."
            )
        for name in stored["settings"].keys() & {"generator", *SEATS}:
            stored["settings"][name] = redacted(stored["settings"][name])  # Format 1 hid nothing.
        if "search" in stored["settings"]:
            stored["settings"]["search"] = upgraded_search(stored["settings"]["search"])
        return kind.model_validate(stored)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(f"{folder.url}/{MANIFEST} is damaged, or is not GenPilot's.") from None


def require_manifest(folder: Folder) -> Manifest:
    if manifest := read_manifest(folder):
        return manifest
    raise UsageError(f"{folder.url} holds no finished work of 'genpilot run'.")


def claim(folder: Folder, manifest: Provenance) -> None:
    """Tie the folder to these settings, or raise `UsageError` if it is tied to others."""
    if not folder.exists(MANIFEST):
        folder.create(MANIFEST, manifest.model_dump_json(indent=2).encode())
    check(folder, manifest)


def check(folder: Folder, manifest: Provenance) -> None:
    if stored := read_provenance(folder, type(manifest)):
        manifest.check_against(stored, folder)


def differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """A line for each setting that differs, as `search.rounds: 4 -> 6`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        was, now = (shorten(json.dumps(value), 200, placeholder="...") for value in (old, new))
        yield f"{name}: {was} -> {now}"
