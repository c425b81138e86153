"""A launch that is refused, and one into a folder that is busy."""

import subprocess
import threading
import time

import pytest

import genpilot
from benchmarks.scripted import Script
from genpilot import JobError, UsageError
from genpilot.io import presence
from genpilot.io.storage import Folder
from tests.models.support import error
from tests.support import FAULTY, GOOD, catalog, cli, command, on_server, run, settings


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_launch_whose_models_refuse_it_changes_nothing(tmp_path, server):
    out, chosen = (
        tmp_path / "out",
        settings(agent__base_url=server.url, generator__base_url=server.url),
    )
    genpilot.run(catalog(tmp_path, [GOOD]), out, chosen)
    genpilot.evaluate(out)
    path = catalog(tmp_path, [FAULTY])
    before, server.interfere = contents(tmp_path), lambda _: error(401, "Wrong key.")
    for launch in (
        lambda: genpilot.run(path, out, chosen.model_copy(update={"concurrency": 3})),
        lambda: genpilot.run(path, tmp_path / "new", chosen, start_from=out),
        lambda: genpilot.evaluate(out, values={"seed": 1}),
    ):
        with pytest.raises(JobError, match="Wrong key"):
            launch()
        assert contents(tmp_path) == before
    server.interfere = lambda _: None
    assert genpilot.run(path, out, chosen).rows == {"improved": 1}


def test_a_second_launch_is_told_that_the_folder_is_busy(tmp_path, server):
    stalled, released, out = threading.Event(), threading.Event(), tmp_path / "out"
    server.interfere = lambda _: (stalled.set(), released.wait(), None)[-1]
    first = command("run", catalog(tmp_path, [GOOD]), "--output", out, *on_server(server.url))
    with subprocess.Popen(first, stdout=subprocess.DEVNULL) as job:
        try:
            assert stalled.wait(120)
            snapshot = (out / "_catalog.parquet").read_bytes()
            second = cli(
                "run", catalog(tmp_path, [FAULTY]), "--output", out, *on_server(server.url)
            )
        finally:
            released.set()
    assert (job.returncode, second.returncode) == (0, 2)
    assert f"is busy: another launch is running in it, as process {job.pid}" in second.stderr
    assert (out / "_catalog.parquet").read_bytes() == snapshot


@pytest.mark.parametrize("path", [presence.BUSY, f"{presence.SHIFTS}/a.json"])
def test_another_machine_holds_a_folder_only_while_it_gives_signs_of_life(
    tmp_path, monkeypatch, path
):
    def beat(_=None):
        Folder(tmp_path / "out").replace(
            path, presence.Shift(host="far").model_dump_json().encode()
        )

    beat()
    monkeypatch.setattr(
        presence, "time", clock := type("Clock", (), {"time": time.time, "sleep": beat})
    )
    with pytest.raises(UsageError, match="on far"):
        run(tmp_path, [GOOD])
    clock.sleep = lambda _: None
    assert run(tmp_path, [GOOD], Script()).remaining == 0


def test_the_version():
    assert cli("--version", check=True).stdout.startswith("genpilot 0.")
