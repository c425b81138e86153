"""An output folder's lessons, and the playbooks that were learned from them."""

from contextlib import suppress

from pydantic import TypeAdapter

from genpilot.configs.playbook import Playbook
from genpilot.io.shards import read_table
from genpilot.io.storage import Folder
from genpilot.io.tables import LESSONS
from genpilot.records import Lesson

PLAYBOOK = "playbook.json"  # What the run taught in the end.
VERSIONS = "_playbooks"  # Each one that a prompt began with.
CARRIED = "_earlier/playbook"

_LESSONS = TypeAdapter(list[Lesson])


def read_playbook(folder: Folder, path: str) -> Playbook | None:
    with suppress(FileNotFoundError):
        return Playbook.model_validate_json(folder.read(path))
    return None


class FolderShelf:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._read: dict[str, dict[str, list[Lesson]]] = {}  # A shard's file never changes.

    def lessons(self, most: int) -> dict[str, list[Lesson]]:
        shards = {}
        for shard in reversed(self._folder.names(LESSONS, ".parquet")):
            if most <= 0:
                break
            shards[shard] = self._read.get(shard) or self._shard(shard)
            most -= sum(map(len, shards[shard].values()))
        self._read = shards
        return {key: own for shard in reversed(shards.values()) for key, own in shard.items()}

    def _shard(self, shard: str) -> dict[str, list[Lesson]]:
        rows = read_table(self._folder, LESSONS, shard).to_pylist()
        return {row["key"]: _LESSONS.validate_json(row["lessons"]) for row in rows}

    def carried(self) -> Playbook | None:
        """What `--from` brought."""
        return read_playbook(self._folder, CARRIED)

    def keep(self, playbook: Playbook) -> None:
        content = playbook.model_dump_json().encode()
        self._folder.create(f"{VERSIONS}/{playbook.version}.json", content)

    def playbook(self, version: str) -> Playbook:
        return Playbook.model_validate_json(self._folder.read(f"{VERSIONS}/{version}.json"))
