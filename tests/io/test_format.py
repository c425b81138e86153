"""A folder of format version 1, which every later release must open.

It holds a finished shard, a failure, an evaluation, and a prompt that was stopped in mid-search.
"""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import STAND_INS, Script
from genpilot import UsageError
from genpilot.analytics.summary import summarize
from genpilot.evaluation.compare import compare
from genpilot.evaluation.figures import read_evaluation
from genpilot.evaluation.tables import find_evaluation
from genpilot.export.training import Recipe, export_training_set
from genpilot.io.storage import Folder
from genpilot.pipeline.aggregate import aggregate
from genpilot.pipeline.prepare import settings_of
from tests.support import ROOT, assert_consistent, catalog, cli, requests_of, rows, run


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "out")


def test_it_opens_whole(out, tmp_path):
    folder = Folder(out)
    aggregate(folder)
    statuses = ["improved", "already_good", "failed", "empty", "pending"]
    assert pq.read_table(out / "catalog.parquet")["status"].to_pylist() == statuses
    assert summarize(folder).under_way.cost.images == 4
    assert (out / "report.html").read_text().count("<img") == 3
    assert read_evaluation(find_evaluation(folder, None)).figures[0].gain == pytest.approx(100 / 3)
    assert export_training_set([folder], "dpo", str(tmp_path / "set"), Recipe()) == {"train": 1}


def texts_of(out):
    return pq.read_table(out / "_catalog.parquet")["prompt"].to_pylist()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx", "sft", "dpg"])
def test_it_is_exported(out, tmp_path, kind):
    done = cli(
        "export",
        out,
        "--format",
        kind,
        "--to",
        tmp_path / "x",
        *["--allow-incomplete"] * (kind == "dpg"),
    )
    assert done.stdout.startswith("Wrote"), done.stderr


def test_its_evaluation_is_found_again_and_a_new_one_is_compared(out):
    script = Script()
    old = genpilot.evaluate(out, (), STAND_INS, open_models=script.open)
    assert (old.id, script.drawn) == ("own-b70fe0e6", [])
    new = genpilot.evaluate(out, values=STAND_INS | {"seed": 1}, open_models=script.open)
    assert new.figures[0].gain == old.figures[0].gain > 0
    assert compare(Folder(out), Folder(out), old.id, new.id).regressions == []


def test_an_evaluation_that_it_left_unfinished_goes_on(out):
    folder, script = out / "evaluations/own-b70fe0e6", Script()
    (shard,) = folder.glob("_shards/*")
    first, *others = pq.read_table(shard).to_pylist()
    for table in ("results", "images", "failures"):
        shutil.rmtree(folder / table)
    (journal := folder / "_journal" / shard.stem / first["key"]).mkdir(parents=True)
    (journal / "state.json").write_text(
        json.dumps(
            {
                "version": 1,
                "prompt": first["prompt"],
                "usage": {},
                "failure": None,
                "tiles": [],
                "rates": {},
            }
        )
    )
    again = genpilot.evaluate(out, (), STAND_INS, open_models=script.open)
    assert (again.unfinished, again.figures[0].gain) == (0, 25)  # The catalog had grown since.
    assert len(rows(folder, "results")) == 1 + len(others)


def test_a_run_into_it_is_refused_with_the_upgrade_step_and_changes_nothing(out, tmp_path):
    before = contents(out)
    with pytest.raises(UsageError, match=f"--from {out}"):
        genpilot.run(
            catalog(tmp_path, ["x"]), out, settings_of(Folder(out)), open_models=Script().open
        )
    assert contents(out) == before


def test_a_new_folder_starts_from_its_questions_and_rewrites_finished_or_not(out, tmp_path):
    texts, script, before = texts_of(out), Script(), contents(out)
    (new := tmp_path / "new").mkdir()
    run(new, [*texts[:2], texts[4]], script, start_from=out)
    assert_consistent(new / "out", [*texts[:2], texts[4]])
    assert not requests_of(script, "question")
    old, now = (
        {r["prompt"]: r["optimized_prompt"] for r in rows(f, "results")} for f in (out, new / "out")
    )
    assert now[texts[0]] == old[texts[0]] != texts[0]
    assert contents(out) == before
    first = genpilot.evaluate(new / "out", open_models=script.open)
    assert (
        "format_version: 1 -> 3"
        in compare(Folder(out), Folder(new / "out"), None, first.id).differences
    )


def test_a_newer_format_is_refused(out):
    (out / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UsageError, match="Upgrade GenPilot"):
        summarize(Folder(out))
