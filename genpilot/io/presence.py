"""Who is at work in a folder: its launcher in `_busy.json`, and each worker in `_shifts/`."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Self

import psutil
from pydantic import BaseModel, Field

from genpilot.io.storage import Folder
from genpilot.ports import UsageError

BUSY, SHIFTS = "_busy.json", "_shifts"
BEAT = 10.0  # Seconds between two signs of life.


class Presence(BaseModel):
    """A process. `born` tells it from a later one with its number."""

    host: str = Field(default_factory=socket.gethostname)
    pid: int = Field(default_factory=os.getpid)
    born: float = Field(default_factory=lambda: psutil.Process().create_time())
    beat: float = Field(default_factory=time.time)
    ended: bool = False

    def beaten(self) -> Self:
        return self.model_copy(update={"beat": time.time()})


class Shift(Presence):
    """One worker's part of a launch. Of its `seconds` at work, each prompt under way adds its own
    to `prompt_seconds`. Before those came the seconds of `loading` the models."""

    loading: float = 0
    seconds: float = 0
    prompt_seconds: float = 0
    images: int = 0
    prompts: int = 0


def read_shifts(folder: Folder) -> dict[str, Shift]:
    paths = [f"{SHIFTS}/{name}.json" for name in folder.names(SHIFTS, ".json")]
    with ThreadPoolExecutor(16) as pool:
        shifts = map(Shift.model_validate_json, pool.map(folder.read, paths))
        return dict(zip(paths, shifts, strict=True))


@contextmanager
def occupied(folder: Folder) -> Iterator[None]:
    """Hold the folder for one launch. Raises `UsageError` if another is at work in it."""
    mine, ended = Presence(), threading.Event()
    for path, shift in read_shifts(folder).items():
        if (shift.host, shift.pid) != (mine.host, mine.pid):  # For our own, the file speaks.
            _refuse_if_alive(folder, path, shift)
    content = mine.model_dump_json().encode()

    def beat() -> None:
        while not ended.wait(BEAT):
            with suppress(OSError):  # The job itself reports failing storage.
                folder.replace(BUSY, mine.beaten().model_dump_json().encode())

    thread = threading.Thread(target=beat, daemon=True)
    try:
        while (holder := _read(folder, BUSY)) != mine:
            if holder:
                _refuse_if_alive(folder, BUSY, holder)
                with suppress(FileNotFoundError):
                    folder.delete(BUSY)
            folder.create(BUSY, content)
        thread.start()
        yield
    finally:
        ended.set()
        with suppress(OSError):
            if thread.ident:
                thread.join()
            if thread.ident or _read(folder, BUSY) == mine:
                folder.delete(BUSY)


def _read(folder: Folder, path: str) -> Presence | None:
    with suppress(FileNotFoundError):
        return Presence.model_validate_json(folder.read(path))
    return None


def _refuse_if_alive(folder: Folder, path: str, other: Presence) -> None:
    if not other.ended and time.time() - other.beat < 12 * BEAT and _lives(folder, path, other):
        raise UsageError(
            f"{folder.url} is busy: another launch is running in it, as process {other.pid} on "
            f"{other.host}. Wait for it or stop it; 'genpilot status' shows how far it is."
        )


def _lives(folder: Folder, path: str, other: Presence) -> bool:
    if other.host == socket.gethostname():
        with suppress(psutil.Error):
            process = psutil.Process(other.pid)
            same = abs(process.create_time() - other.born) < 2
            return bool(same and process.status() != psutil.STATUS_ZOMBIE)
        return False
    # Another machine may be lost, so only a new sign of life counts.
    for _ in range(25):
        time.sleep(BEAT / 10)
        if (now := _read(folder, path)) != Presence.model_validate(dict(other)):
            return bool(now and not now.ended)
    return False
