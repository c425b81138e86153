import asyncio
import json
import pickle
from contextlib import asynccontextmanager, suppress

import apache_beam as beam
import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.internal.cloudpickle import cloudpickle
from apache_beam.testing.util import assert_that, equal_to

import genpilot
from benchmarks.scripted import FIX, Script
from genpilot import JobError, UsageError
from genpilot.io.tables import TABLES
from genpilot.ports import PromptError
from genpilot.transforms import OptimizePrompts, ReadShards, WriteResults
from tests.support import FAULTY, GOOD, assert_consistent, catalog, prompts, rows, run, settings


def texts_drawn(script):
    return {text for text, _ in script.drawn if "," not in text.partition("take")[2]}


def test_a_catalog_comes_back_in_order_with_every_table(tmp_path, script):
    texts = [GOOD, FAULTY, None, FAULTY, "  ", "x" * 8_001]
    summary = run(tmp_path, texts, script, shard_size=2)
    out = tmp_path / "out"
    written = pq.read_table(out / "catalog.parquet").to_pydict()
    assert written["prompt"] == texts
    assert written["status"] == ["already_good", "improved", "empty", "improved", "empty", "failed"]
    assert [FIX in (text or "") for text in written["optimized_prompt"]] == [0, 1, 0, 1, 0, 0]
    assert written["score_after"][2:] == [None, written["score_after"][1], None, None]
    assert len(script.drawn) == len(set(script.drawn)) == summary.usage["draw"].images
    assert (summary.remaining, summary.failures[0].kind) == (1, "too_long")
    assert_consistent(out, [GOOD, FAULTY])
    assert {name: len(list(out.glob(f"{name}/*"))) for name in TABLES} == dict.fromkeys(TABLES, 2)
    assert json.loads((out / "run.json").read_text())["format_version"] == 3


def test_the_users_columns_pass_through_and_are_never_overwritten(tmp_path):
    theirs = {
        "Status": ["draft", "live"],
        "score_after": [1, 2],
        "key": ["007", "NA"],
        "meta": [{"tags": ["a"], "size": None}, None],
        "kind": pa.array(["x", "y"]).dictionary_encode(),
        "at": pa.array([1, 2], pa.timestamp("ns", "Asia/Tokyo")),
    }
    path = catalog(tmp_path, [GOOD, FAULTY], **theirs)
    genpilot.run(path, tmp_path / "out [1]", settings(), open_models=Script().open)
    with (tmp_path / "out [1]/catalog.parquet").open("rb") as file:
        written = pq.read_table(file)
    assert written.select(["prompt", *theirs]).equals(pq.read_table(path))
    ours = ["optimized_prompt", "genpilot_status", "score_before", "genpilot_score_after"]
    assert written.column_names[-4:] == ours


def test_a_grown_edited_or_shuffled_catalog_costs_only_its_new_text(tmp_path, script):
    texts = prompts(7)
    run(tmp_path, texts[:5], shard_size=2)
    later = [texts[6], *texts[3:0:-1], texts[5]]
    run(tmp_path, later, script, shard_size=3)
    assert texts_drawn(script) == {texts[5], texts[6]}
    assert pq.read_table(tmp_path / "out/catalog.parquet")["prompt"].to_pylist() == later
    assert_consistent(tmp_path / "out", texts)


def test_a_finished_folder_loads_no_model(tmp_path, script):
    run(tmp_path, [GOOD])
    script.open = None
    assert run(tmp_path, [GOOD], script).rows == {"already_good": 1}


def test_a_limit_leaves_the_rest_pending_and_is_no_failure(tmp_path):
    summary = run(tmp_path, prompts(5), limit=2)
    assert (summary.rows["pending"], summary.remaining) == (3, 0)


def test_an_empty_catalog_is_an_empty_run(tmp_path):
    assert run(tmp_path, []).rows == {}
    assert pq.read_table(tmp_path / "out/catalog.parquet").num_rows == 0


class Refusing(Script):
    async def draw(self, text, seed, frame=None):
        if text == FAULTY:
            raise self.fault("Not this one.")
        return await super().draw(text, seed)


def test_a_failed_prompt_is_tried_again_by_the_next_run(tmp_path, script):
    refusing = Refusing()
    refusing.fault = PromptError
    assert run(tmp_path, [FAULTY, GOOD], refusing).rows == {"already_good": 1, "failed": 1}
    assert run(tmp_path, [FAULTY, GOOD], script).rows == {"improved": 1, "already_good": 1}
    assert FAULTY in texts_drawn(script) - {GOOD} == texts_drawn(script)
    assert [row["message"] for row in rows(tmp_path / "out", "failures")] == ["Not this one."]


def test_a_fault_of_the_job_marks_no_prompt_as_failed(tmp_path):
    refusing = Refusing()
    refusing.fault = JobError
    with pytest.raises(JobError, match=r"^Not this one\.$"):
        run(tmp_path, [FAULTY, GOOD], refusing)
    assert not list(tmp_path.glob("out/failures/*"))
    run(tmp_path, [FAULTY, GOOD])
    assert_consistent(tmp_path / "out", [FAULTY, GOOD])


def test_changed_settings_are_refused_with_the_difference(tmp_path):
    run(tmp_path, [GOOD])
    with pytest.raises(UsageError, match=r"search\.rounds: 4 -> 9"):
        run(tmp_path, [FAULTY], search__rounds=9)
    assert run(tmp_path, [FAULTY], generator__batch_size=1, concurrency=1).remaining == 0


def test_a_launch_that_did_no_work_does_not_tie_the_folder_to_its_settings(tmp_path):
    refusing = Refusing()
    refusing.fault = JobError
    with pytest.raises(JobError):
        run(tmp_path, [FAULTY], refusing, agent__model="mistyped")
    assert run(tmp_path, [FAULTY]).rows == {"improved": 1}


def test_a_folder_with_the_users_own_catalog_in_it_is_not_written_over(tmp_path):
    own = catalog(tmp_path, [GOOD]).rename(tmp_path / "catalog.parquet")
    with pytest.raises(UsageError, match="would write over"):
        genpilot.run(own, tmp_path, settings(), open_models=Script().open)
    assert list(tmp_path.iterdir()) == [own]


@pytest.mark.parametrize(("keep", "kinds"), [("memory", {"memory"}), ("all", {"memory", "other"})])
def test_more_images_can_be_kept_and_datasets_shows_them(tmp_path, keep, kinds):
    run(tmp_path, [FAULTY], None, "paper", images=keep, audit=False)
    files = str(tmp_path / "out/images/*.parquet")
    images = datasets.Dataset.from_parquet(files, cache_dir=str(tmp_path / "cache"))
    assert set(images["kind"]) == {"before", "after", *kinds}
    assert images[0]["image"].size == (64, 64)
    wanted = rows(tmp_path / "out", "scores" if keep == "all" else "memory")
    assert {row["image_id"] for row in wanted} <= set(images["image_id"])


def test_the_next_shard_starts_while_the_last_one_drains(tmp_path):
    class Interlocked(Script):
        async def draw(self, text, seed, frame=None):
            if text == GOOD:
                await asyncio.wait_for(self.second_started.wait(), 60)
            self.second_started.set()
            return await super().draw(text, seed)

    script = Interlocked()
    script.second_started = asyncio.Event()
    assert run(tmp_path, [GOOD, FAULTY], script, shard_size=1).remaining == 0


@pytest.mark.parametrize("fault", [PromptError, JobError])
def test_the_models_are_opened_once_and_closed_however_the_job_ends(tmp_path, fault):
    class Watched(Refusing):
        @asynccontextmanager
        async def open(self, settings):
            self.events.append("opened")
            yield self.models()
            self.events.append("closed")

    script = Watched()
    script.fault, script.events = fault, []
    with suppress(JobError):
        run(tmp_path, [*prompts(3), FAULTY], script, shard_size=1)
    assert script.events == ["opened", "closed"]


def test_the_transforms_run_in_a_users_own_pipeline_and_count_their_work(tmp_path):
    path, chosen = catalog(tmp_path, prompts(4)), settings(shard_size=2)
    prepared = genpilot.prepare(path, tmp_path / "out", chosen, open_models=Script().open)
    job, shards = prepared.job, prepared.plan.shards
    pipeline = beam.Pipeline("FnApiRunner")
    written = pipeline | ReadShards(job, shards) | OptimizePrompts(job) | WriteResults(job)
    assert_that(written, equal_to(shards))
    counters = {c.key.metric.name: c.result for c in pipeline.run().metrics().query()["counters"]}
    results = rows(tmp_path / "out", "results")
    assert counters["prompts"] == len(results) == 4
    assert all(counters[name] == sum(row[name] for row in results) for name in ("images", "tokens"))


def test_progress_is_reported_to_the_end(tmp_path):
    seen = []
    summary = genpilot.run(
        catalog(tmp_path, prompts(3)),
        tmp_path / "out",
        settings(),
        on_progress=lambda progress, total: seen.append(
            (progress.finished, total, progress.cost.images)
        ),
        open_models=Script().open,
    )
    assert seen[-1] == (3, 3, summary.usage["draw"].images)


def test_a_dry_run_counts_what_is_left_and_writes_nothing(tmp_path):
    path = catalog(tmp_path, [*prompts(3), "", prompts(1)[0]])
    estimate = genpilot.estimate(path, tmp_path / "new", genpilot.load_settings())
    assert (estimate.prompts, estimate.images, estimate.tokens) == (3, 72, 3_000_000)
    assert not (tmp_path / "new").exists()
    run(tmp_path, prompts(1))
    assert (
        genpilot.estimate(catalog(tmp_path, prompts(3)), tmp_path / "out", settings()).prompts == 2
    )


def test_a_key_reaches_the_server_and_nothing_else(tmp_path, server, monkeypatch, caplog):
    monkeypatch.setenv("GENPILOT_AGENT_API_KEY", "sk-secret")
    caplog.set_level("DEBUG")
    chosen = settings(agent__base_url=server.url, generator__base_url=server.url)
    path, out = catalog(tmp_path, [GOOD]), tmp_path / "out"
    job = genpilot.prepare(path, out, chosen).job
    genpilot.run(path, out, chosen)
    assert server.keys == {"sk-secret", "none"}
    assert pickle.loads(pickle.dumps(job)) == job
    stored = [file.read_bytes() for file in out.rglob("*") if file.is_file()]
    leaks = [*stored, cloudpickle.dumps(OptimizePrompts(job)), caplog.text.encode()]
    assert not any(b"sk-secret" in data for data in leaks)


def test_one_prompt_can_be_tried_from_a_running_event_loop(script):
    async def notebook():
        return genpilot.try_prompt(FAULTY, settings(), open_models=script.open)

    trial = asyncio.run(notebook())
    assert (FIX in trial.optimized_prompt, list(trial.images)) == (True, ["before", "after"])
