"""The journal: each unfinished shard's work, under `_journal/<shard>/<key>/`."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from genpilot.io.storage import Folder
from genpilot.picture import Picture
from genpilot.records import Work

JOURNAL = "_journal"


class PromptJournal:
    """One prompt's part of it. `before_saving` is called ahead of every save."""

    def __init__(
        self, folder: Folder, shard: str, key: str, before_saving: Callable[[], None] = lambda: None
    ) -> None:
        self._folder, self._path = folder, f"{JOURNAL}/{shard}/{key}"
        self._before_saving = before_saving

    async def save(self, work: Work, pictures: Iterable[Picture]) -> None:
        def write() -> None:
            self._before_saving()
            for picture in pictures:
                self._folder.create(f"{self._path}/{picture.name}.png", picture.png)
            self._folder.replace(f"{self._path}/state.json", work.model_dump_json().encode())

        await asyncio.to_thread(write)

    async def picture(self, name: str) -> Picture:
        return Picture(partial(self.png, name), name)

    def png(self, name: str) -> bytes:
        return self._folder.read(f"{self._path}/{name}.png")

    def finish(self, work: Work) -> Work:
        """Create the finished record. If another attempt was first, its record stands instead."""
        first = self._folder.create(f"{self._path}/done.json", work.model_dump_json().encode())
        return work if first else self.finished(type(work))

    def reopen(self) -> None:
        """Take back a failure that was not this prompt's own, unless its shard is committed."""
        with suppress(FileNotFoundError):
            self._folder.delete(f"{self._path}/done.json")

    def finished(self, kind: type[Work]) -> Work:
        """A failure ties no folder to a release, so only what all releases store is read of it."""
        stored = self._folder.read(f"{self._path}/done.json")
        work = Work.model_validate_json(stored, extra="ignore")
        if work.failure:
            return kind.model_construct(**dict(work))
        return kind.model_validate_json(stored)

    def latest(self) -> tuple[bytes | None, bool]:
        """The stored JSON, if there is any, and whether it is the finished record."""
        for name in ("done", "state"):
            with suppress(FileNotFoundError):
                return self._folder.read(f"{self._path}/{name}.json"), name == "done"
        return None, False
