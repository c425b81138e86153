"""`_pilots/<launch>/`: what each launch's pilot has decided. A file there never changes."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel

from genpilot.configs.playbook import Playbook
from genpilot.io.manifest import Manifest, read_manifest
from genpilot.io.storage import Folder

PILOTS = "_pilots"
RESULT = "result"
PLAYBOOK = "playbook.json"  # The user's copy of the one that counts most.
CARRIED = "_earlier/playbook"  # What `--from` brought.

Decision = TypeVar("Decision", bound=BaseModel)


class _Result(BaseModel):
    playbook: Playbook


def decided(
    folder: Folder, launch: int, name: str, kind: type[Decision], decide: Callable[[], Decision]
) -> Decision:
    """The stored decision. Workers may race to make it, and all then follow the first."""
    path = _path(launch, name)
    if not folder.exists(path):
        folder.create(path, decide().model_dump_json().encode())
    return kind.model_validate_json(folder.read(path))


def has_ended(folder: Folder, launch: int) -> bool:
    return folder.exists(_path(launch, RESULT))


def playbook_of(folder: Folder, launch: int) -> Playbook | None:
    with suppress(FileNotFoundError):
        return _Result.model_validate_json(folder.read(_path(launch, RESULT))).playbook
    return None


def read_playbook(folder: Folder, path: str) -> Playbook | None:
    with suppress(FileNotFoundError):
        return Playbook.model_validate_json(folder.read(path))
    return None


def largest_playbook(folder: Folder, before: int | None = None) -> Playbook | None:
    """Of its pilots that have ended, or those `before` a launch, and the one carried here."""
    launches = [n for n in map(int, folder.names(PILOTS)) if before is None or n < before]
    found = [*(playbook_of(folder, n) for n in reversed(launches)), read_playbook(folder, CARRIED)]
    return max(filter(None, found), key=lambda playbook: playbook.prompts, default=None)


def pinned_playbook(manifest: Manifest) -> Playbook | None:
    """The playbook that a run was given in `search.playbook`, if it was given one."""
    stored = manifest.settings["search"]["playbook"]
    return Playbook.model_validate(stored) if isinstance(stored, dict) else None


def taught(folder: Folder) -> Playbook | None:
    """The playbook that stands for a folder: its largest pilot's, or the one it was pinned to."""
    manifest = read_manifest(folder)
    if manifest and manifest.format_version < 3:
        return read_playbook(folder, PLAYBOOK)
    pinned = pinned_playbook(manifest) if manifest else None
    if pinned and pinned.prompts:
        return pinned
    return largest_playbook(folder)


def _path(launch: int, name: str) -> str:
    return f"{PILOTS}/{launch:04}/{name}.json"
