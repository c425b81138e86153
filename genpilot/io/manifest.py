"""`run.json`: what shaped the results in a folder."""

import json
from collections.abc import Iterator
from textwrap import shorten
from typing import Any

from pydantic import BaseModel

from genpilot.configs.settings import SEATS
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.redaction import redacted

MANIFEST = "run.json"
FORMAT_VERSION = 2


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
        for name in stored["settings"].keys() & {"generator", *SEATS}:
            stored["settings"][name] = redacted(stored["settings"][name])  # Format 1 hid nothing.
        return Manifest.model_validate(stored)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(f"{folder.url}/{MANIFEST} is damaged, or is not GenPilot's.") from None


def require_manifest(folder: Folder) -> Manifest:
    if manifest := read_manifest(folder):
        return manifest
    raise UsageError(f"{folder.url} holds no finished work of 'genpilot run'.")


def claim(folder: Folder, manifest: Manifest) -> None:
    """Tie the folder to these settings, or raise `UsageError` if it is tied to others."""
    if not folder.exists(MANIFEST):
        folder.create(MANIFEST, manifest.model_dump_json(indent=2).encode())
    check(folder, manifest)


def check(folder: Folder, manifest: Manifest) -> None:
    """A folder never mixes two searches."""
    if not (stored := read_manifest(folder)):
        return
    afresh = f"give another --output, with --from {folder.url} to keep its questions and rewrites."
    if (stored.format_version, stored.templates) != (manifest.format_version, manifest.templates):
        raise UsageError(
            f"{folder.url} was begun by a release of GenPilot that searches differently. It still "
            f"opens in every other command. To go on, {afresh}"
        )
    if lines := list(differences(stored.settings, manifest.settings)):
        changes = "".join(f"\n  {line}" for line in lines)
        raise UsageError(
            f"{folder.url} holds work done with other settings:{changes}\n"
            f"Use the earlier settings to go on, or {afresh}"
        )


def differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """A line for each setting that differs, as `search.rounds: 4 -> 6`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        was, now = (shorten(json.dumps(value), 200, placeholder="...") for value in (old, new))
        yield f"{name}: {was} -> {now}"
