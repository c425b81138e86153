"""A folder of format version 1, which every later release must open.

It holds a finished shard, a failure, an evaluation, and a prompt that was stopped in mid-search.
"""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import Script
from genpilot import UsageError
from genpilot.analytics.aggregate import aggregate
from genpilot.analytics.evaluation.figures import read_evaluation
from genpilot.analytics.exports.training import Recipe, export_training_set
from genpilot.analytics.summary import summarize
from genpilot.io.evaluations import find_evaluation
from genpilot.io.storage import Folder
from genpilot.pipeline.prepare import settings_of
from tests.support import ROOT, assert_consistent, catalog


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
    assert export_training_set(folder, "dpo", str(tmp_path / "set"), Recipe()) == {"train": 1}


def test_its_unfinished_search_goes_on(out, tmp_path):
    texts, script = pq.read_table(out / "_catalog.parquet")["prompt"].to_pylist(), Script()
    genpilot.run(catalog(tmp_path, texts), out, settings_of(Folder(out)), open_models=script.open)
    assert_consistent(out, [*texts[:2], texts[4]])
    assert "decompose" not in {request.role for request in script.requests}


def test_a_newer_format_is_refused(out):
    (out / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UsageError, match="Upgrade GenPilot"):
        summarize(Folder(out))
