import json
import shutil
import subprocess
import sys
import zipfile

import pyarrow.parquet as pq
import pytest

from tests.support import FAULTY, GOOD, ROOT, catalog, cli, on_server, rows

DEMO = "builtin:demo/catalog.csv"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv cannot be read: there is no such file"),
        ([DEMO, "--prompt-column", "idea"], "Its columns are: id, prompt"),
        ([DEMO, "--set", "search.round=2"], "Did you mean search.rounds"),
        (["--limt=2", DEMO], "Did you mean --limit"),
    ],
)
def test_a_mistake_gives_one_line_and_starts_no_work(tmp_path, arguments, message):
    done = cli("run", *arguments, "--config", "demo", "--output", tmp_path / "out")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, message in line, list(tmp_path.iterdir())) == (2, True, [])


def test_preview_prints_each_row_and_imports_no_model(tmp_path):
    (tmp_path / "a.csv").write_text("id;Text\n1;007\n2;\n3;猫\n", "utf-16")
    command = [sys.executable, "-X", "importtime", "-m", "genpilot", "preview", tmp_path / "a.csv"]
    done = subprocess.run(command, capture_output=True, check=True)
    expected = [{"row": row, "prompt": prompt} for row, prompt in enumerate(["007", "", "猫"])]
    assert list(map(json.loads, done.stdout.splitlines())) == expected
    assert b"torch" not in done.stderr


def test_run_evaluate_analyze_and_export_from_the_command_line(tmp_path, server):
    hostile = FAULTY.replace("sky", "[/x] sky\x1b")
    path, out = catalog(tmp_path, [hostile, GOOD, "x" * 9_000]), tmp_path / "out"
    done = cli("run", path, "--output", out, *on_server(server.url))
    assert done.returncode == 1
    assert "3 rows: 1 improved, 1 already_good, 1 failed" in done.stdout
    assert ("[/x] sky" in done.stdout, "\x1b" in done.stdout) == (True, False)
    assert f"{out}/report.html" in done.stdout

    evaluated = cli("evaluate", out, "--hard-to", tmp_path / "hard.jsonl")
    assert "33.33" in evaluated.stdout.splitlines()[2]
    assert "1 prompts could not be scored" in evaluated.stdout
    assert (
        "Wrote 3 rows" in cli("export", out, "--format", "xlsx", "--to", tmp_path / "a.xlsx").stdout
    )

    def grade(body):
        if "Reported errors" in str(body):
            rating = 1 if "errors: []" in str(body) else 5
            return 200, {"choices": [{"message": {"content": json.dumps({"rating": rating})}}]}
        return None

    server.interfere = grade
    small = "--embedding-model=sentence-transformers/all-MiniLM-L6-v2"
    cli("analyze", out, small, "--set=search.max_tokens=1", check=True)  # It bounds only a search.
    ratings = pq.read_table(out / "stats/branch_ratings.parquet").to_pydict()
    assert dict(zip(ratings["branch"], ratings["mean_rating"], strict=True)) == {
        "questions": 5,
        "caption": 1,
        "integrated": 5,
    }
    before, after = pq.read_table(out / "stats/reference_similarity.parquet")[
        "mean_similarity"
    ].to_pylist()
    assert 0 < before < 1
    assert before != after


def test_try_shows_its_reasoning_and_saves_the_images(tmp_path, server):
    said = cli("try", FAULTY, *on_server(server.url), "--output", tmp_path, check=True).stdout
    stages = ["The original scores", "Round 1", "omission: It is not there.", "held in", "Improved"]
    assert sorted(stages, key=said.index) == stages
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_a_short_run_on_the_real_small_models(tmp_path):
    texts = ["a red circle", "please draw me one blue square, thanks"]
    small = "agent.model=HuggingFaceTB/SmolVLM-256M-Instruct search.rounds=1 search.candidates=2"
    small += " search.seeds=2 search.mean_images=8"
    flags = [f"--set={value}" for value in small.split()]
    cli(
        "run",
        catalog(tmp_path, texts),
        "--output",
        tmp_path / "out",
        "--config=demo",
        *flags,
        check=True,
    )
    results = {row["prompt"]: row for row in rows(tmp_path / "out", "results")}
    plain, chatty = (results[text] for text in texts)
    assert plain["score_before"] > chatty["score_before"]
    assert (plain["answered_by"], chatty["rounds"]) == ("logprobs", 1)
    assert len(json.loads((tmp_path / "out/run.json").read_text())["revisions"]["agent"]) == 40


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "genpilot", source / "genpilot", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        str(path.relative_to(source)) for path in source.glob("genpilot/**/*") if path.is_file()
    }
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    (wheel,) = source.glob("dist/*.whl")
    assert expected <= set(zipfile.ZipFile(wheel).namelist())
    assert wheel.stat().st_size < 10_000_000
