"""What follows the graph: the run's last playbook, and then the DuckDB pass."""

import hashlib
from collections.abc import Sequence

from genpilot.analytics.summary import Summary
from genpilot.configs.load import load_settings
from genpilot.configs.playbook import Playbook
from genpilot.io.launches import stored_settings
from genpilot.io.manifest import Manifest, require_manifest
from genpilot.io.playbooks import PLAYBOOK, FolderShelf
from genpilot.io.storage import Folder
from genpilot.io.tables import LESSONS
from genpilot.pipeline.aggregate import aggregate
from genpilot.search.playbook.fit import fit
from genpilot.search.playbook.learner import WINDOW, latest
from genpilot.search.playbook.start import starting_playbook

# The settings that a playbook is about.
TAUGHT_BY = ("generator", "agent", "judge", "refiner", "roles")
STAMP = "_taught"


def conclude(folder: Folder, by: Sequence[str] = ()) -> Summary:
    shards = folder.names(LESSONS, ".parquet")
    fresh = folder.exists(STAMP) and folder.read(STAMP) == _stamp(folder, shards)
    if not fresh and (playbook := taught(folder)):
        folder.replace(PLAYBOOK, playbook.model_dump_json(indent=1).encode())
        folder.replace(STAMP, _stamp(folder, shards))
    return aggregate(folder, by)


def _stamp(folder: Folder, shards: list[str]) -> bytes:
    """A fit takes up to 20 seconds, so it stands until a shard comes or its file is changed."""
    playbook = folder.exists(PLAYBOOK) and folder.read(PLAYBOOK)
    return hashlib.sha256(repr((shards, playbook)).encode()).digest()


def taught(folder: Folder) -> Playbook | None:
    """What a folder's latest committed shards teach, on top of what it started with."""
    shelf = FolderShelf(folder)
    if not (lessons := latest(shelf.lessons(WINDOW))):
        return shelf.carried()
    options = load_settings(base=stored_settings(folder)).search
    return fit(starting_playbook(options, shelf.carried()), lessons)


def same_models(old: Folder, new: Manifest) -> bool:
    earlier = require_manifest(old)
    return all(
        earlier.settings.get(name) == new.settings.get(name)
        and earlier.revisions.get(name) == new.revisions.get(name)
        for name in TAUGHT_BY
    ) and not new.changed_weights(earlier)
