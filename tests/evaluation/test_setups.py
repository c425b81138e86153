"""What an evaluation is of: a bare catalog, one set of weights, and seeds that chose nothing."""

import json
import os
import shutil
from random import Random

import numpy as np
import pytest
from safetensors.numpy import save_file

import genpilot
from benchmarks.scripted import FIX, STAND_INS, Script
from genpilot import UsageError
from genpilot.evaluation.compare import compare
from genpilot.io.storage import Folder
from genpilot.models import fingerprint
from tests.support import FAULTY, GOOD, catalog, cli, on_server, prompts, requests_of, rows, run


def bare(folder, path, script=None, values=None, **options):
    return genpilot.evaluate(
        folder,
        (),
        STAND_INS | (values or {}),
        catalog=path,
        open_models=(script or Script()).open,
        **options,
    )


def test_a_bare_catalog_is_scored_on_the_agents_questions_with_no_search(tmp_path, script):
    path = catalog(tmp_path, [FAULTY, GOOD, ""], mine=[f"{FAULTY[:-1]}, {FIX}.", None, "x"])
    found = bare(tmp_path / "out", path, script, rewrite_column="mine")
    assert (
        found.figures[0].before,
        found.figures[0].after,
        found.unoptimized,
        found.own_judge,
    ) == (50, 100, 0, False)
    assert (len(script.drawn), requests_of(script, "refine")) == (12, [])
    assert genpilot.evaluate(tmp_path / "out", open_models=script.open) == found
    assert len(script.drawn) == 12
    assert {row["prompt"] for row in rows(tmp_path / "out/evaluations" / found.id, "results")} == {
        FAULTY,
        GOOD,
    }


def test_a_bare_catalog_from_the_command_line_and_never_into_a_search(tmp_path, server):
    path = catalog(tmp_path, [FAULTY, GOOD])
    assert "add --output" in cli("evaluate", path).stderr
    said = cli(
        "evaluate", path, "--output", tmp_path / "bare", *on_server(server.url), check=True
    ).stdout
    assert ("50.00" in said, "Drawn by scripted" in said, "gain" in said) == (True, True, False)
    run(tmp_path, [GOOD])
    with pytest.raises(UsageError, match="holds a search"):
        bare(tmp_path / "out", path)


def test_a_hard_subset_shows_no_gain_where_no_rewrite_helps(tmp_path):
    def luck(text, seed, question):
        return 0.95 if Random(f"{text} {seed}").random() < 0.7 else 0.05

    bare(
        tmp_path / "all",
        catalog(tmp_path, prompts(120)),
        Script(p_yes=luck),
        hard_to=tmp_path / "hard.jsonl",
        hard_under=0.6,
    )
    hard = [
        json.loads(line)["prompt"] for line in (tmp_path / "hard.jsonl").read_text().splitlines()
    ]
    run(tmp_path, hard, Script(p_yes=luck), "rewrite-once")
    overall = genpilot.evaluate(tmp_path / "out", open_models=Script(p_yes=luck).open).figures[0]
    assert (30 < len(hard) < 60, overall.low < 0 < overall.high, overall.before > 60) == (
        True,
        True,
        True,
    )


def test_a_comparison_names_each_generator_and_how_they_differ(tmp_path):
    run(tmp_path, [GOOD, FAULTY])
    out = tmp_path / "out"
    ids = [
        genpilot.evaluate(out, (), {"generator.model": name}, open_models=Script().open).id
        for name in "ab"
    ]
    found = compare(Folder(out), Folder(out), *ids)
    assert (found.generators, found.differences) == (
        ("a", "b"),
        ['evaluation.generator.model: "a" -> "b"'],
    )


@pytest.mark.parametrize("changed", ["model", "lora"])
def test_weights_that_change_between_launches_are_refused(tmp_path, changed):
    (model := tmp_path / "model").mkdir()
    (model / "model_index.json").write_text("{}")
    files = {"model": model / "unet.safetensors", "lora": tmp_path / "lora.safetensors"}
    for file in files.values():
        file.write_bytes(b"one")
    local = {
        "generator__base_url": None,
        "generator__model": str(model),
        "generator__lora": str(files["lora"]),
    }
    run(tmp_path, [GOOD], **local)
    first = genpilot.evaluate(tmp_path / "out", open_models=Script().open)
    files[changed].write_bytes(b"two")
    with pytest.raises(UsageError, match=f"other contents of generator.{changed}"):
        genpilot.evaluate(tmp_path / "out", open_models=Script().open)
    with pytest.raises(UsageError, match=f"generator.{changed}: its files have changed"):
        run(tmp_path, [GOOD, FAULTY], **local)
    second = genpilot.evaluate(
        tmp_path / "out", (), {"generator.revision": "new"}, open_models=Script().open
    )
    assert f"weights.generator.{changed}" in str(
        compare(*[Folder(tmp_path / "out")] * 2, first.id, second.id).differences
    )


def test_a_fingerprint_sees_one_small_tensor_of_a_large_file_and_not_a_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "WHOLE", 1_000)
    monkeypatch.setattr(fingerprint, "BLOCKS", 1)
    (one := tmp_path / "one").mkdir()
    tensors = {"a": np.zeros(50_000), "norm": np.zeros(4), "z": np.zeros(50_000)}
    save_file(tensors, one / "w.safetensors")
    (copy := shutil.copytree(one, tmp_path / "copy")).joinpath("train.log").write_text("step 2")
    os.utime(copy / "w.safetensors", (0, 0))
    assert fingerprint.fingerprint(copy) == fingerprint.fingerprint(one)
    save_file(tensors | {"norm": np.ones(4)}, copy / "w.safetensors")
    assert fingerprint.fingerprint(copy) != fingerprint.fingerprint(one)


def test_an_evaluation_opens_only_the_generator_and_the_judge(tmp_path, server):
    judge = {"judge__model": "judge", "judge__base_url": server.url}
    run(tmp_path, [GOOD], generator__base_url=server.url, **judge)  # Nothing answers for the agent.
    assert genpilot.evaluate(tmp_path / "out").figures[0].after == 100
