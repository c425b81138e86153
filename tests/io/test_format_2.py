"""Folders of format version 2, which every later release must open.

`run` holds decisions, an audit, an evaluation, a failure and a prompt that was stopped in
mid-search. `confirmed` is a run of that preset, and `nights` has two nights.
"""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import FIX, STAND_INS, Script
from genpilot import UsageError
from genpilot.evaluation.compare import compare
from genpilot.export.training import Recipe, export_training_set
from genpilot.io.storage import Folder
from genpilot.pipeline.conclude import conclude
from genpilot.pipeline.prepare import settings_of
from tests.io.test_format import contents, texts_of
from tests.support import ROOT, catalog, changed, cli, prompts, requests_of, rows, run, settings


@pytest.fixture
def folders(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-2", tmp_path / "old")


@pytest.fixture
def out(folders):
    return folders / "run"


def test_it_opens_whole_with_its_decisions_and_its_audit(out):
    before, shipped = contents(out), pq.read_table(out / "catalog.parquet")
    summary = conclude(Folder(out))
    assert summary.rows == {"improved": 62, "already_good": 1, "empty": 1, "pending": 1}
    assert summary.reviewed.decisions == {"accepted": 1, "edited": 1, "original": 1}
    assert (summary.audit.pairs, summary.audit.gain.mean) == (22, pytest.approx(62 / 63))
    assert summary.audit.verdict == "GenPilot's prompts beat your originals."
    assert summary.under_way.cost.images == 4
    assert pq.read_table(out / "catalog.parquet").equals(shipped)
    assert (out / "report.html").read_text().count("<article") == 63
    assert {path for path, own in before.items() if path.read_bytes() != own} <= {
        out / "catalog.parquet"
    }


def test_a_confirmed_run_keeps_its_test(folders, tmp_path):
    folder = Folder(folders / "confirmed")
    conclude(folder)
    assert "confirmed on 4 fresh seeds" in (folders / "confirmed/report.html").read_text()
    assert settings_of(folder).search.require_proof
    assert export_training_set([folder], "sft", str(tmp_path / "set"), Recipe())["train"] >= 1


@pytest.mark.parametrize("kind", ["csv", "xlsx", "sft", "dpo", "prompts"])
def test_it_is_exported(out, tmp_path, kind):
    done = cli("export", out, "--format", kind, "--to", tmp_path / "x")
    assert done.stdout.startswith("Wrote"), done.stderr


def test_its_evaluation_is_found_again(out):
    script = Script()
    found = genpilot.evaluate(out, (), STAND_INS, sample=3, open_models=script.open)
    assert (found.id, script.drawn) == ("own-d4eb7560", [])
    assert compare(Folder(out), Folder(out), None, None).regressions == []


def test_a_run_into_it_is_refused_with_the_upgrade_step_and_changes_nothing(out, tmp_path):
    before = contents(out)
    with pytest.raises(UsageError, match=f"--from {out}"):
        genpilot.run(
            catalog(tmp_path, ["x"]), out, settings_of(Folder(out)), open_models=Script().open
        )
    assert contents(out) == before


def test_a_new_folder_starts_from_its_rewrites_and_its_reviewers_choices(out, tmp_path):
    texts, script = texts_of(out)[:4], Script()
    old = pq.read_table(out / "catalog.parquet")["optimized_prompt"].to_pylist()
    (declined,) = (r["optimized_prompt"] for r in rows(out, "results") if r["prompt"] == texts[1])
    run(tmp_path, texts, script, start_from=out)
    new = pq.read_table(tmp_path / "out/catalog.parquet")["optimized_prompt"].to_pylist()
    assert (new[0], new[3]) == (old[0], old[3])
    (edited,) = (r for r in rows(tmp_path / "out", "candidates") if r["text"] == old[2])
    assert (edited["proposer"], edited["rejection"]) == ("earlier run", "code: t2 must stay")
    assert (old[1], FIX in new[1], new[1] == declined) == (texts[1], True, False)
    assert not requests_of(script, "question")
    assert not json.loads((tmp_path / "out/_earlier/playbook").read_text())["effects"]


def test_its_playbook_can_be_pinned_and_can_advise_rewrite(out, tmp_path):
    script = Script()
    assert changed(run(tmp_path, prompts(4), search__playbook=str(out / "playbook.json"))) == 2
    genpilot.rewrite(
        catalog(tmp_path, prompts(1)),
        tmp_path / "blind",
        settings(),
        start_from=out,
        open_models=script.open,
    )
    assert "On another prompt" in requests_of(script, "rewrite")[0].turns[-1]


def test_its_nights_go_on(folders, tmp_path):
    root, script = folders / "nights", Script()
    night = genpilot.run_night(
        catalog(tmp_path, prompts(6)), root, settings(), date="2027-01-03", open_models=script.open
    )
    assert (night.status, night.baseline, night.searched) == ("ok", "2027-01-02", 2)
    assert night.scores["judge"].figures[0].after == 100
    dates = pq.read_table(root / "history.parquet")["date"].unique().to_pylist()
    assert sorted(map(str, dates)) == ["2027-01-01", "2027-01-02", "2027-01-03"]
    assert json.loads((root / "playbook.json").read_text())["prompts"] == 2
    again = genpilot.run_night(
        catalog(tmp_path, prompts(6)), root, settings(), date="2027-01-03", open_models=script.open
    )
    assert again.scores == night.scores
    assert cli("report", root / "2027-01-01/search").returncode == 0
