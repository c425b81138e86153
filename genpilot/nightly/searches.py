"""A night's searches, each an ordinary run over a part of the catalog."""

import hashlib
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.agents.rendering import fingerprint
from genpilot.analytics.queries import open_run
from genpilot.configs.budget import pilot_size
from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import Settings
from genpilot.evaluation.items import sources
from genpilot.io.catalog import Catalog
from genpilot.io.manifest import MEASURED_IN_SEARCH, read_manifest
from genpilot.io.pilots import PLAYBOOK, pinned_playbook, read_playbook
from genpilot.io.snapshot import listing_of
from genpilot.io.storage import Folder
from genpilot.nightly import sql
from genpilot.nightly.root import Root, Stand, Standing
from genpilot.pipeline.launch import run

MEASURED_WITH = "_playbook-basis"  # A hash of what the root's playbook was measured with.


@dataclass(frozen=True)
class Searcher:
    """Until a night is good, each search `learns`: it has a pilot, whose playbook is kept.

    A later one has a pilot only if the kept playbook is out of date, or rests on far fewer prompts.
    """

    root: Root
    catalog: Catalog
    settings: Settings
    learns: bool
    ports: Mapping[str, Any]

    def search(
        self, path: str, keys: Collection[str], standing: Standing, harmless: Collection[str] = ()
    ) -> Standing:
        """What stands once these prompts are searched. One that fails keeps what it had.

        To prove a rewrite again takes luck, so the standing ones would wear away. One that is
        `harmless`, or that the search finds ahead, gives way only to another rewrite.
        """
        if not keys:
            return standing
        root, folder = self.root.folder, self.root.folder / path
        earlier = standing.search and root.exists(standing.search) and root / standing.search
        with tempfile.TemporaryDirectory() as scratch:
            self._write_rows(keys, rows := Path(scratch, "rows.parquet"))
            run(
                rows,
                folder.url,
                self._pinned(folder, len(keys)),
                prompt_column=self.catalog.prompt_column,
                start_from=earlier.url if earlier else None,
                **self.ports,
            )
        if (found := read_playbook(folder, PLAYBOOK)) and found.prompts > self._measured().prompts:
            root.replace(PLAYBOOK, folder.read(PLAYBOOK))
            root.replace(MEASURED_WITH, self._settings_hash())
        with open_run(folder, "candidates", "text") as database:
            helping = set(database.sql(sql("still_helping")).fetchall())
        prompts = dict(standing.prompts)
        for row in (row for row in sources(folder) if row.questions):
            old = prompts.get(row.key) or Stand(text=row.prompt, questions=row.questions or [])
            stays = row.key in harmless or (row.key, old.text) in helping
            if row.optimized_prompt != row.prompt or not stays:
                old = old.model_copy(update={"text": row.optimized_prompt})
            prompts[row.key] = old
        return Standing(prompts=prompts, search=path)

    def _settings_hash(self) -> bytes:
        """A hash of the templates and the settings that a pilot's results depend on.

        The models are left out, since a new checkpoint comes every night.
        """
        own = self.settings.model_dump_json(
            include={"roles": True, "search": {*MEASURED_IN_SEARCH}}
        )
        return hashlib.sha256(f"{fingerprint()}{own}".encode()).hexdigest().encode()

    def _measured(self) -> Playbook:
        """The root's playbook, if its effects are those of tonight's templates and tactics."""
        root = self.root.folder
        if root.exists(MEASURED_WITH) and root.read(MEASURED_WITH) == self._settings_hash():
            return read_playbook(root, PLAYBOOK) or Playbook()
        return Playbook()

    def _playbook_for(self, folder: Folder, prompts: int) -> Playbook | None:
        """The one to pin for a search of so many prompts, or None if it is to have a pilot."""
        if begun := read_manifest(folder):  # A folder's settings cannot change.
            return pinned_playbook(begun)
        if self.learns:
            return None
        kept = self._measured()
        return None if pilot_size(prompts) > 2 * kept.prompts else kept

    def _pinned(self, folder: Folder, prompts: int) -> Settings:
        options = self.settings.search
        if options.runs_pilot and (playbook := self._playbook_for(folder, prompts)):
            search = options.model_copy(update={"playbook": playbook})
            return self.settings.model_copy(update={"search": search})
        return self.settings

    def _write_rows(self, keys: Collection[str], path: Path) -> None:
        with pq.ParquetWriter(path, self.catalog.schema) as writer:
            for batch, entries in listing_of(self.catalog).batches:
                chosen = pa.array([entry.key in keys for entry in entries], pa.bool_())
                writer.write_batch(batch.filter(chosen))
