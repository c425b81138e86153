"""`run.json`: what shaped the results in a folder."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from genpilot.io.storage import Folder
from genpilot.ports import UsageError

MANIFEST = "run.json"
FORMAT_VERSION = 1


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    settings: dict[str, Any]
    templates: str
    revisions: dict[str, str]
    packages: dict[str, str]


def read_manifest(folder: Folder) -> Manifest | None:
    try:
        stored = json.loads(folder.read(MANIFEST))
        if stored["format_version"] > FORMAT_VERSION:
            raise UsageError(
                f"{folder.url} has format version {stored['format_version']}, and this GenPilot "
                f"reads up to {FORMAT_VERSION}. Upgrade GenPilot."
            )
        return Manifest.model_validate(stored)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{folder.url}/{MANIFEST} is damaged, or is not GenPilot's.") from None


def require_manifest(folder: Folder) -> Manifest:
    if manifest := read_manifest(folder):
        return manifest
    raise UsageError(f"{folder.url} holds no finished work of 'genpilot run'.")


def claim(folder: Folder, manifest: Manifest) -> None:
    """Tie the folder to these settings, or raise `UsageError` if it is tied to others."""
    if not folder.exists(MANIFEST):
        folder.create(MANIFEST, manifest.model_dump_json(indent=2).encode())
    check(folder, manifest.settings)


def check(folder: Folder, settings: dict[str, Any]) -> None:
    stored = read_manifest(folder)
    if lines := list(differences(stored.settings, settings) if stored else ()):
        changes = "".join(f"\n  {line}" for line in lines)
        raise UsageError(
            f"{folder.url} holds work done with other settings:{changes}\n"
            "Use the earlier settings to go on, or give another --output."
        )


def differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """A line for each setting that differs, as `search.rounds: 4 -> 6`."""
    if isinstance(old, dict) and isinstance(new, dict):
        # A search setting that is newer than the folder cannot differ from it.
        for key in old if name == "search" else old | new:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        yield f"{name}: {json.dumps(old)} -> {json.dumps(new)}"
