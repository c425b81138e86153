import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from genpilot.io.storage import Folder


def test_exactly_one_of_many_racing_creates_wins(tmp_path):
    folder = Folder(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        for race in range(50):
            contents = [bytes([n]) * 1_000 for n in range(4)]
            won = list(pool.map(folder.create, [f"a/{race}"] * 4, contents))
            assert won.count(True) == 1
            assert folder.read(f"a/{race}") == contents[won.index(True)]


@pytest.mark.parametrize("url", ["local", "memory://interrupted"])
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, url):
    def interrupted(file):
        file.write(b"half")
        raise OSError

    folder = Folder(tmp_path if url == "local" else url)
    folder.replace("table.parquet", b"whole")
    with pytest.raises(OSError):
        folder.replace("table.parquet", interrupted)
    assert folder.fs.find(folder.root) == [folder.path("table.parquet")]
    assert folder.read("table.parquet") == b"whole"


def test_only_stale_staged_files_are_cleared(tmp_path):
    (tmp_path / "_tmp").mkdir()
    stale, fresh = tmp_path / "_tmp/.a.tmp", tmp_path / "_tmp/.b.tmp"
    stale.touch()
    fresh.touch()
    os.utime(stale, (0, 0))
    Folder(tmp_path).clear_staging()
    assert (stale.exists(), fresh.exists()) == (False, True)


def test_a_disk_without_hard_links_still_lets_exactly_one_writer_create_a_file(
    tmp_path, monkeypatch
):
    def link(*arguments):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    folder = Folder(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        for name in map(str, range(30)):
            won = list(pool.map(folder.create, [name] * 8, [bytes([n]) for n in range(8)]))
            assert (sum(won), folder.read(name)) == (1, bytes([won.index(True)]))
