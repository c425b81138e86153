"""A folder on any fsspec file system, in which a file appears whole or not at all."""

import errno
import fcntl
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from genpilot.ports import UsageError

Content = bytes | Callable[[IO[bytes]], object]

SNAPSHOT = "_catalog.parquet"  # The first file of an output folder, and so the mark of one.
STAGING = "_tmp"
STALE_SECONDS = 24 * 3_600
# What exFAT, Windows shares and FUSE mounts say to a hard link.
NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Remote file systems raise errors of their own kinds, such as gcsfs's `HttpError`."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from error


def _link(staged: Path, target: str) -> None:
    """Unlike a rename, a hard link fails if its name is taken."""
    try:
        os.link(staged, target)
    except OSError as error:
        if error.errno not in NO_HARD_LINKS:
            raise
        with (staged.parent / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.path.exists(target):
                raise FileExistsError(target) from None
            os.replace(staged, target)


class Folder:
    """Paths are relative, with slashes. Content is bytes, or a function that writes a file.

    Storage that fails raises `OSError`.
    """

    def __init__(self, url: str | Path, staging: str = STAGING) -> None:
        self._staging = staging
        self.url = str(url).rstrip("/") or "/"
        try:
            # A cached listing would hide what other workers have written since.
            self.fs, self.root = url_to_fs(self.url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"{url} cannot be opened: {error}. gs:// needs genpilot[gcp]."
            ) from None
        self.local = isinstance(self.fs, LocalFileSystem)

    def __truediv__(self, path: str) -> "Folder":
        return Folder(f"{self.url}/{path}")

    @property
    def absolute(self) -> str:
        """The folder's URL for a worker, whose working directory may be another."""
        return str(self.root) if self.local else self.url

    @property
    def name(self) -> str:
        return str(self.root.rpartition("/")[2])

    def readers(self) -> ThreadPoolExecutor:
        """Threads to read many small files with. A bucket's time is mostly waiting."""
        return ThreadPoolExecutor(2 if self.local else 32)

    def path(self, path: str) -> str:
        return f"{self.root}/{path}".rstrip("/")

    @_as_os_errors()
    def exists(self, path: str) -> bool:
        return bool(self.fs.exists(self.path(path)))

    @_as_os_errors()
    def read(self, path: str) -> bytes:
        return bytes(self.fs.cat_file(self.path(path)))

    @_as_os_errors()
    def names(self, path: str, suffix: str = "") -> list[str]:
        """The sorted names in a directory that end in `suffix`, without it."""
        try:
            names = [
                entry.rpartition("/")[2] for entry in self.fs.ls(self.path(path), detail=False)
            ]
        except FileNotFoundError:
            return []
        return sorted(n.removesuffix(suffix) for n in names if n.endswith(suffix) and n[:1] != ".")

    def create(self, path: str, content: Content) -> bool:
        """Write the file unless it exists. Of two that race, exactly one gets True."""
        try:
            self._publish(path, content, exclusive=True)
        except FileExistsError:
            return False
        return True

    def replace(self, path: str, content: Content) -> None:
        self._publish(path, content, exclusive=False)

    @_as_os_errors()
    def delete(self, path: str) -> None:
        self.fs.rm_file(self.path(path))

    @_as_os_errors()
    def remove(self, path: str) -> None:
        """Delete a directory and all in it. Others may be deleting or writing there too."""
        if self.local:
            shutil.rmtree(self.path(path), ignore_errors=True)
            return
        for file in self.fs.find(self.path(path)):
            with suppress(FileNotFoundError):
                self.fs.rm_file(file)

    def clear_staging(self) -> None:
        """Delete what killed writers left behind. A newer file may still be in use."""
        for staged in Path(self.path(STAGING)).glob(".*.tmp") if self.local else ():
            with suppress(FileNotFoundError):
                if time.time() - staged.stat().st_mtime > STALE_SECONDS:
                    staged.unlink()

    def _publish(self, path: str, content: Content, exclusive: bool) -> None:
        # The bytes are finished first: an upload that an error interrupts is still committed.
        staging = Path(self.path(self._staging) if self.local else tempfile.gettempdir())
        staged, target = staging / f".{uuid.uuid4().hex}.tmp", self.path(path)
        staging.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("xb") as file:
                file.write(content) if isinstance(content, bytes) else content(file)
                file.flush()
                os.fsync(file.fileno())
            if not self.local:
                with _as_os_errors():
                    self.fs.put_file(
                        str(staged), target, mode="create" if exclusive else "overwrite"
                    )
                return
            os.makedirs(os.path.dirname(target), exist_ok=True)
            (_link if exclusive else os.replace)(staged, target)
        finally:
            staged.unlink(missing_ok=True)


def new_folder(url: str) -> Folder:
    """A folder for an export. Files left in it by an earlier one would pass for part of this."""
    folder = Folder(url)
    if folder.fs.isfile(folder.root) or folder.names(""):
        raise UsageError(f"{url} is not empty. Give a new folder, or remove this one.")
    return folder


def write_file(url: str, content: Content) -> None:
    """Write a file that lies outside an output folder. A failure leaves any earlier one whole."""
    parent, _, name = url.rpartition("/")
    folder = Folder(parent or ("/" if url.startswith("/") else "."), staging="")
    if name in (SNAPSHOT, "run.json", "_launch.json", "playbook.json") and folder.exists(SNAPSHOT):
        raise UsageError(f"{url} is part of an output folder. Give another name.")
    try:
        folder.replace(name, content)
    except OSError as error:
        raise UsageError(f"{url} cannot be written: {error.strerror or error}.") from None
