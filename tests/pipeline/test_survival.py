"""No work is lost or counted twice, whatever is killed, retried or run again."""

import errno
import itertools
import json
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from random import Random

import pytest
from grpc._server import _Server

import genpilot
from benchmarks.scripted import Script, faithful
from genpilot import JobError
from genpilot.io import plan
from genpilot.io.shards import commit, read_shard
from genpilot.io.storage import Folder
from genpilot.pipeline import planning
from genpilot.ports import HARMLESS
from genpilot.records import SearchState
from genpilot.transforms.runtime import Runtime
from tests.support import (
    FAULTY,
    GOOD,
    assert_consistent,
    catalog,
    cli,
    command,
    on_server,
    prompts,
    rows,
    run,
    settings,
)


def images_saved(out):
    """How many images the journal and the committed shards account for."""
    committed = {path.stem for path in out.glob("results/*.parquet")}
    saved = [p for p in out.glob("_journal/*/*/state.json") if p.parts[-3] not in committed]
    # The audit's images are only in the finished record.
    saved = [done if (done := p.with_name("done.json")).exists() else p for p in saved]
    journalled = sum(SearchState.model_validate_json(p.read_bytes()).cost.images for p in saved)
    return journalled + sum(row["images"] for row in (rows(out, "results") if committed else ()))


@pytest.mark.parametrize("written", [False, True], ids=["before", "after"])
def test_a_failure_at_each_write_loses_no_finished_round(tmp_path, monkeypatch, written):
    publish, out = Folder._publish, tmp_path / "out"
    for failing in itertools.count():
        writes = itertools.count()

        def full_disk(*arguments, failing=failing, writes=writes, **options):
            if (write := next(writes)) < failing or (written and write == failing):
                publish(*arguments, **options)
            if write >= failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(Folder, "_publish", full_disk)
            try:
                run(tmp_path, [FAULTY], search__mean_images=6)
                break
            except JobError as error:
                assert "No space left" in str(error)
        saved, script = images_saved(out), Script()
        run(tmp_path, [FAULTY], script, search__mean_images=6)
        assert_consistent(out, [FAULTY])
        assert saved + len(script.drawn) == rows(out, "results")[0]["images"]
        assert rows(out, "failures") == []
        shutil.rmtree(out)
    assert failing > 25


def test_kill_9_at_random_moments_loses_no_finished_round(tmp_path, server, script):
    texts, out, random = prompts(12), tmp_path / "out", Random(4)
    flags = [*on_server(server.url), "--set=shard_size=3", "--set=concurrency=4"]
    arguments = ["run", catalog(tmp_path, texts), "--output", out, *flags]
    drawn = []
    for _ in range(4):
        requests, moment = itertools.count(), random.randint(40, 160)
        with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as job:
            server.interfere = lambda _, n=requests, m=moment, j=job: (
                (next(n) == m and j.kill()) or None
            )
        assert job.returncode == -signal.SIGKILL
    saved = images_saved(out)
    server.interfere = lambda body: (
        drawn.append(1) if body.get("prompt", HARMLESS) != HARMLESS else None
    )
    assert cli(*arguments).returncode == 0
    assert_consistent(out, texts)
    assert 0 < saved == sum(row["images"] for row in rows(out, "results")) - len(drawn)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_job_and_says_how_to_go_on(tmp_path, server, stop):
    arguments = [
        "run",
        catalog(tmp_path, [FAULTY]),
        "--output",
        tmp_path / "out",
        *on_server(server.url),
    ]
    stalled, released = threading.Event(), threading.Event()

    def stall(body):
        if "plain caption of the finished" in str(body) and FAULTY in str(body):
            # The instruction's request: the original's image is saved.
            stalled.set()
            released.wait(180)

    server.interfere = stall
    with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True) as job:
        assert stalled.wait(120)
        status = cli("status", tmp_path / "out")
        job.send_signal(stop)
        said = job.communicate(timeout=60)[1]
    released.set()
    assert (job.returncode, "run the same command" in said, "Traceback" in said) == (1, True, False)
    assert (status.returncode, "1 pending" in status.stdout) == (1, True)
    assert "1 begun, for 1 images" in status.stdout


def test_two_attempts_racing_on_one_shard_give_one_consistent_result(tmp_path):
    texts = prompts(8)
    prepared = genpilot.prepare(
        catalog(tmp_path, texts), tmp_path / "out", settings(), open_models=Script().open
    )
    job, start = prepared.job, threading.Barrier(3)
    shard = read_shard(job.folder, prepared.plan.shards[0])

    def attempt(number):
        class Own(Script):
            """Each attempt draws other pixels and finds other scores, as real models would."""

            async def draw(self, text, seed, frame=None):
                return await super().draw(text, seed + number)

        own = type(job)(job.output, job.settings, job.manifest, Own(p_yes=faithful).open)
        runtime = Runtime.acquire(own)
        try:
            start.wait()
            for step in [*range(job.pilot_steps), None]:
                runtime.submit(shard, step)[1].result()
            commit(job.folder, shard, job.state_type, job.tables)
        finally:
            runtime.release()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(attempt, range(3)))
    assert_consistent(tmp_path / "out", texts)


def test_a_launch_that_loses_the_race_to_plan_plans_again(tmp_path, monkeypatch):
    freeze, texts = plan._freeze, prompts(4)

    def overtaken(*arguments):
        monkeypatch.setattr(plan, "_freeze", freeze)
        (tmp_path / "other").mkdir()
        genpilot.prepare(
            catalog(tmp_path / "other", texts[:3]),
            tmp_path / "out",
            settings(),
            open_models=Script().open,
        )
        return freeze(*arguments)

    monkeypatch.setattr(plan, "_freeze", overtaken)
    monkeypatch.setattr(planning, "occupied", nullcontext)  # As if each took the other for dead.
    run(tmp_path, texts)
    assert_consistent(tmp_path / "out", texts)
    assert len(list(tmp_path.glob("out/_shards/*"))) == 2


def test_a_plan_whose_upload_is_repeated_is_still_ours(tmp_path, monkeypatch):
    create = Folder.create
    monkeypatch.setattr(Folder, "create", lambda *arguments: [create(*arguments) for _ in "12"][1])
    run(tmp_path, [GOOD])
    assert_consistent(tmp_path / "out", [GOOD])


def test_two_launches_into_one_folder(tmp_path, server):
    texts, out = prompts(8), tmp_path / "out"
    arguments = command(
        "run",
        catalog(tmp_path, texts),
        "--output",
        out,
        *on_server(server.url),
        "--set=shard_size=2",
    )
    jobs = [subprocess.Popen(arguments, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert sorted(job.wait() for job in jobs) in ([0, 0], [0, 2])  # One may find the folder busy.
    assert_consistent(out, texts)


def test_several_beam_worker_processes(tmp_path, server, monkeypatch):
    # Beam would listen on every interface.
    listen = _Server.add_insecure_port
    monkeypatch.setattr(
        _Server,
        "add_insecure_port",
        lambda self, address: listen(self, address.replace("[::]", "localhost")),
    )
    texts = prompts(8)
    chosen = settings(agent__base_url=server.url, generator__base_url=server.url, shard_size=1)
    flags = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
    genpilot.run(catalog(tmp_path, texts), tmp_path / "out", chosen, beam_args=flags)
    assert_consistent(tmp_path / "out", texts)


def test_a_troubled_server_ends_the_run_with_no_made_up_score(tmp_path, server):
    def said(text, finish="length"):
        return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}]}

    random = Random(0)
    troubles = [
        (429, {}),
        (500, {}),
        "stall",
        said('{"text": "A'),
        said(" \n" * 500),
        said("", "stop"),
        (200, b""),
    ]

    def trouble(body):
        if "doomed" in json.dumps(body.get("messages", [{}])[-1]):
            return said(" \n" * 500)
        chosen = random.choice(troubles) if random.random() < 0.15 else None
        return time.sleep(3) if chosen == "stall" else chosen

    server.interfere = trouble
    texts = [*prompts(6), f"{GOOD[:-1]}, doomed."]
    chosen = settings(agent__base_url=server.url, generator__base_url=server.url, agent__timeout=2)
    for _ in range(3):
        with suppress(JobError):
            summary = genpilot.run(catalog(tmp_path, texts), tmp_path / "out", chosen)
    assert (summary.rows["failed"], summary.failures[0].kind) == (1, "malformed")
    assert_consistent(tmp_path / "out", texts[:-1])
    for score in rows(tmp_path / "out", "scores"):
        assert (score["score"] is None) == (score["missing"] == "malformed")
        assert all(0.05 <= p_yes <= 0.09 or 0.93 <= p_yes <= 0.97 for p_yes in score["answers"])
