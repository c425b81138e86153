import asyncio
import os
import socket
import subprocess
import sys
import threading
from importlib.metadata import version

import fsspec
import gcsfs
import pyarrow.parquet as pq
import pytest
from gcp_storage_emulator.server import create_server

import genpilot
from benchmarks.scripted import Script
from genpilot import JobError, UsageError
from genpilot.io.shards import read_shard
from genpilot.io.storage import Folder
from genpilot.pipeline import dataflow
from genpilot.pipeline.options import beam_options, fitted, fleet_of
from genpilot.transforms.runtime import Runtime
from tests.support import ROOT, assert_consistent, catalog, prompts, settings

DATAFLOW = [
    "--runner=DataflowRunner",
    "--project=some-project",
    "--region=us-central1",
    "--temp_location=gs://bucket/tmp",
    "--sdk_container_image=image:1",
]


@pytest.fixture(autouse=True)
def an_image_like_this_machine(monkeypatch):
    monkeypatch.setenv("IMAGE_PYTHON", "{}.{}".format(*sys.version_info))
    monkeypatch.setenv("IMAGE_BEAM", version("apache-beam"))


@pytest.fixture
def bucket(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    emulator = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    emulator.start()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    monkeypatch.setitem(fsspec.config.conf, "gs", {"token": "anon"})
    yield gcsfs.GCSFileSystem(use_listings_cache=False)
    gcsfs.GCSFileSystem.clear_instance_cache()
    emulator.stop()


def test_a_run_and_its_resume_on_cloud_storage(tmp_path, bucket):
    class Dying(Script):
        async def draw(self, text, seed, frame=None):
            if len(self.drawn) >= 30:
                raise JobError("The machine was taken away.")
            return await super().draw(text, seed)

    texts, chosen, script = prompts(4), settings(shard_size=2, concurrency=1), Script()
    bucket.put_file(str(catalog(tmp_path, texts)), "bucket/in/prompts.parquet")
    with pytest.raises(JobError):
        genpilot.run("gs://bucket/in", "gs://bucket/out", chosen, open_models=Dying().open)
    summary = genpilot.run(
        "gs://bucket/in/*.parquet", "gs://bucket/out", chosen, open_models=script.open
    )
    assert summary.rows == {"improved": 2, "already_good": 2}
    assert 0 < len(script.drawn) < summary.usage["draw"].images
    for name in bucket.find("bucket/out"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bucket.cat_file(name))
    assert_consistent(tmp_path / "bucket/out", texts)
    assert pq.read_table(tmp_path / "bucket/out/catalog.parquet")["prompt"].to_pylist() == texts


def test_failing_cloud_storage_stops_the_job_with_the_cause(tmp_path, bucket, monkeypatch):
    def unavailable(*arguments, **options):
        raise gcsfs.retry.HttpError({"code": 503, "message": "Backend Error"})

    monkeypatch.setattr(Folder("gs://bucket").fs, "put_file", unavailable)
    with pytest.raises(JobError, match=r"gs://bucket/out cannot be used.*Backend Error"):
        genpilot.run(
            catalog(tmp_path, prompts(1)), "gs://bucket/out", settings(), open_models=Script().open
        )


def test_a_dry_run_builds_the_dataflow_graph_offline(tmp_path):
    cloud = {
        "PROJECT": "some-project",
        "REGION": "us-central1",
        "BUCKET": "gs://bucket/",
        "IMAGE": "image:1",
    }
    arguments = [catalog(tmp_path, prompts(100)), "--output", "gs://bucket/out", "--dry-run"]
    script = [ROOT / "run_dataflow.sh", *arguments, "--max_num_workers=7"]
    done = subprocess.run(script, env=os.environ | cloud, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {line.strip() for line in done.stdout.splitlines()} >= {
        "Prompts to optimize: 100",
        *DATAFLOW,
        accelerator("nvidia-l4", 2) + ":latest",
        "--machine_type=g2-standard-24",
        "--experiments=no_use_multiple_sdk_containers",
        "--sdk_location=container",
        "--disk_size_gb=200",
        "--max_num_workers=7",
        "--autoscaling_algorithm=NONE",
    }


def accelerator(kind, count):
    return f"--dataflow_service_options=worker_accelerator=type:{kind};count:{count};install-nvidia-driver"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([*DATAFLOW, "--max_num_worker=3"], "Did you mean --max_num_workers"),
        ([*DATAFLOW, "--max_num_workers=many"], "invalid int"),
        ([*DATAFLOW, "--machine_type=n1-standard-4"], "Use g2-standard-24"),
        ([*DATAFLOW, accelerator("nvidia-l5", 1)], "cannot be used"),
        ([*DATAFLOW, accelerator("nvidia-l4", 3)], "No machine has 3"),
        ([*DATAFLOW, "--dataflow_job_file=job.json"], "use --dry-run"),
        ([*DATAFLOW, "--temp_location=/tmp"], "must be a gs:// URL"),
        (DATAFLOW[:2], "--region, --temp_location"),
        (["--limt", "3"], "Did you mean --limit"),
    ],
)
def test_what_dataflow_would_accept_and_then_fail_on_is_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        beam_options(flags, "gs://bucket/out", settings(generator__base_url=None))


def test_workers_cannot_reach_a_local_output_or_a_local_key():
    with pytest.raises(UsageError, match="workers cannot reach out"):
        beam_options(DATAFLOW, "out", settings())
    with pytest.raises(UsageError, match=r"generator\.api_key_secret"):
        beam_options(DATAFLOW, "gs://bucket/out", genpilot.load_settings(["openai"]))


def test_the_machine_follows_the_accelerator_and_workers_are_capped():
    flags = [*DATAFLOW, accelerator("nvidia-a100-80gb", 1)]
    options = beam_options(flags, "gs://bucket/out", settings()).get_all_options()
    assert (options["machine_type"], options["max_num_workers"]) == ("a2-ultragpu-1g", 4)


def test_the_local_runner_stays_in_this_process():
    options = beam_options([], "out", settings()).get_all_options()
    assert (options["runner"], options["direct_running_mode"]) == ("FnApiRunner", "in_memory")


@pytest.mark.parametrize("variable", dataflow.IMAGE)
def test_a_launcher_unlike_the_image_is_refused(monkeypatch, variable):
    assert (
        f"{variable[6:]}_VERSION={dataflow.IMAGE[variable]}\n" in (ROOT / "Dockerfile").read_text()
    )
    monkeypatch.setenv(variable, "1.2")
    with pytest.raises(UsageError, match=r"workers' image.* 1\.2"):
        beam_options(DATAFLOW, "gs://bucket/out", settings())


def test_no_worker_is_started_for_models_that_do_not_fit_it_or_with_a_key_in_the_job():
    one = [*DATAFLOW, accelerator("nvidia-l4", 1)]
    with pytest.raises(UsageError, match="--config qwen3-vl-8b-fp8"):
        beam_options(one, "gs://bucket/out", genpilot.load_settings())
    beam_options(one, "gs://bucket/out", genpilot.load_settings(["qwen3-vl-8b-fp8"]))
    with pytest.raises(UsageError, match="hold a key"):
        beam_options(DATAFLOW, "gs://bucket/out", settings(agent__options={"api_key": "a secret"}))


def test_in_a_small_job_no_worker_takes_more_than_its_share(tmp_path):
    released = threading.Event()

    class Slow(Script):
        async def draw(self, text, seed, frame=None):
            while not released.is_set():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            return await super().draw(text, seed)

    chosen = settings(
        agent__base_url="http://127.0.0.1/v1", generator__base_url="http://127.0.0.1/v1"
    )
    options = beam_options(DATAFLOW, "gs://bucket/out", chosen)
    prepared = genpilot.prepare(
        catalog(tmp_path, prompts(16)),
        tmp_path / "out",
        chosen,
        fleet=fleet_of(options),
        open_models=Slow().open,
    )
    assert len(prepared.plan.shards) == 8
    assert fitted(options, prepared.job, 3)[0].get_all_options()["num_workers"] == 3
    runtime = Runtime.acquire(job := fitted(options, prepared.job, 16)[1])
    try:
        runtime.submit(read_shard(job.folder, prepared.plan.shards[0]))[0].result(60)
        room, ended = runtime.submit(read_shard(job.folder, prepared.plan.shards[1]))
        with pytest.raises(TimeoutError):
            room.result(0.5)
        released.set()
        assert (ended.result(60).prompts, room.done()) == (2, True)
    finally:
        runtime.release()
