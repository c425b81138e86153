import csv
import json

import datasets
import openpyxl
import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import FIX, Script
from genpilot import UsageError
from genpilot.analytics.similarity import validation_prompts
from genpilot.export.catalog import export_catalog
from genpilot.export.training import Recipe, export_training_set
from genpilot.io.storage import Folder
from tests.support import FAULTY, GOOD, rows, run, search, settings

RECORDS = [
    {"id": "007", "prompt": "=HYPERLINK(1)", "n": -5, "meta": [{"at": ["above", 0]}]},
    {"id": -5, "prompt": FAULTY, "n": 2**60, "meta": None},
    {"id": "@x", "prompt": '+a, "café"\nb', "n": None, "meta": {}},
]
THINGS = "kite horse lantern violin bicycle teapot glacier robot orchid canoe".split()
PLACES = "harbour meadow library desert market rooftop forest kitchen subway island".split()
FAULTY_TEXTS = [
    f"A tricky {thing} in the {place}." for thing, place in zip(THINGS, PLACES, strict=True)
]
GOOD_TEXTS = [
    f"One calm {place} at dusk with {thing}s."
    for thing, place in zip(THINGS, PLACES[::-1], strict=True)
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalog")
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    genpilot.run(folder / "in.jsonl", folder / "out", settings(), open_models=Script().open)
    return Folder(folder / "out")


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    run(folder, FAULTY_TEXTS + GOOD_TEXTS)
    return Folder(folder / "out")


def test_jsonl_gives_back_the_users_values(finished, tmp_path):
    export_catalog(finished, "jsonl", str(tmp_path / "a.jsonl"))
    lines = list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines()))
    assert [{name: line[name] for name in RECORDS[0]} for line in lines] == RECORDS
    assert list(lines[1])[4:] == ["optimized_prompt", "status", "score_before", "score_after"]
    assert FIX in lines[1]["optimized_prompt"]
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]


def test_no_csv_cell_is_a_formula(finished, tmp_path):
    export_catalog(finished, "csv", str(tmp_path / "a.csv"))
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    assert [line["id"] for line in lines] == ["007", "-5", "'@x"]
    assert [line["prompt"] for line in lines] == ["'=HYPERLINK(1)", FAULTY, '\'+a, "café"\nb']
    assert (lines[0]["optimized_prompt"], lines[0]["n"]) == ("'=HYPERLINK(1)", "-5")


def test_xlsx_cells_are_text_and_unchanged(finished, tmp_path):
    export_catalog(finished, "xlsx", str(tmp_path / "a.xlsx"))
    _, *lines = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    cells = [(cell.value, cell.data_type) for line in lines for cell in line[:2]]
    assert cells == [
        (r[name], "n" if r[name] == -5 else "s") for r in RECORDS for name in ("id", "prompt")
    ]
    assert [line[2].value for line in lines] == [-5, str(2**60), None]


def exported(varied, path, kind, **recipe):
    export_training_set([varied], kind, str(path), Recipe(**recipe))
    return {file.stem: pq.read_table(file).to_pylist() for file in path.glob("*.parquet")}


def test_sft_has_the_proven_gains_and_a_share_of_prompts_left_alone(varied, tmp_path):
    splits = exported(varied, tmp_path, "sft", keep_share=1 / 3, validation=0.2)
    examples = splits["train"] + splits["validation"]
    alone = [row for row in examples if row["completion"][0]["content"] == row["source_prompt"]]
    assert (len(examples), len(alone)) == (15, 5)
    for row in examples:
        expected = ([], False) if row in alone else (["omission"], True)
        assert (row["patterns"], row["gain"] > 0.2) == expected
    card = (tmp_path / "README.md").read_text()
    assert "model-labelled" in card
    assert f"| train | {len(splits['train'])} |" in card


def test_a_trained_rewriter_is_asked_just_what_it_was_trained_on(varied, tmp_path, script):
    example = exported(varied, tmp_path, "sft")["train"][0]
    search(example["source_prompt"], script, "rewrite-model")
    (request,) = [request for request in script.requests if request.role == "instruct"]
    assert [{"role": "user", "content": turn} for turn in request.turns] == example["prompt"]


def test_a_dpo_rival_is_clearly_worse_and_the_rejected_text_is_of_like_length(tmp_path):
    def judge(text, seed, question):
        return 0.95 if "plainly" in text else 0.8 if "softly" in text else 0.1

    proposals = iter(
        [f"{FAULTY} {ending}" for ending in ("plainly.", "softly.", "softly, far off.")] * 99
    )
    run(tmp_path, [FAULTY], Script(p_yes=judge, propose=lambda *_: next(proposals)), "confirmed")
    out = Folder(tmp_path / "out")
    (near,) = exported(out, tmp_path / "a", "dpo", margin=0.1)["train"]
    (clear,) = exported(out, tmp_path / "b", "dpo", margin=0.3)["train"]
    assert near["chosen"] == [{"role": "assistant", "content": f"{FAULTY} plainly."}]
    assert (near["rejected"][0]["content"], near["gain"]) == (
        f"{FAULTY} softly.",
        pytest.approx(0.15, abs=0.02),
    )
    assert clear["rejected"][0]["content"] == FAULTY


def test_the_default_search_gives_dpo_pairs(varied, tmp_path):
    pairs = exported(varied, tmp_path, "dpo", validation=0)["train"]
    assert len(pairs) >= len(FAULTY_TEXTS) // 2
    for pair in pairs:
        assert [FIX in pair[side][0]["content"] for side in ("chosen", "rejected")] == [True, False]


def test_a_benchmarks_prompts_and_their_near_copies_are_kept_out(varied, tmp_path):
    (tmp_path / "benchmark.txt").write_text(f"{FAULTY_TEXTS[0]}\n{FAULTY_TEXTS[1].upper()[2:]}\n")
    recipe = {"exclude": [str(tmp_path / "benchmark.txt")], "keep_share": 0, "validation": 0}
    sources = [
        row["source_prompt"] for row in exported(varied, tmp_path / "a", "sft", **recipe)["train"]
    ]
    assert sorted(sources) == sorted(FAULTY_TEXTS[2:])


def test_near_duplicates_fall_on_one_side():
    families = [[text, text.upper(), f"{text} Now"] for text in FAULTY_TEXTS + GOOD_TEXTS]
    held = validation_prompts([text for family in families for text in family], 0.25)
    assert 6 <= len(held) <= 27
    assert all(len(held.intersection(family)) in (0, 3) for family in families)


def test_unconfirmed_gains_make_no_training_set(tmp_path):
    run(tmp_path, [FAULTY, GOOD], None, "paper")
    assert "improved" in [row["status"] for row in rows(tmp_path / "out", "results")]
    with pytest.raises(UsageError, match="proven gain"):
        exported(Folder(tmp_path / "out"), tmp_path / "a", "sft")


def test_an_export_does_not_mix_with_an_earlier_one(varied, tmp_path):
    exported(varied, tmp_path, "sft")
    with pytest.raises(UsageError, match="not empty"):
        exported(varied, tmp_path, "dpo")


@pytest.mark.parametrize("kind", ["sft", "dpo"])
def test_trl_trains_on_the_export(varied, tmp_path, kind):
    import trl

    exported(varied, tmp_path / "set", kind, validation=0.3)
    splits = datasets.load_dataset(str(tmp_path / "set"), cache_dir=str(tmp_path / "cache"))
    assert set(splits) == {"train", "validation"}
    trainer, config = {
        "sft": (trl.SFTTrainer, trl.SFTConfig),
        "dpo": (trl.DPOTrainer, trl.DPOConfig),
    }[kind]
    options = {"max_steps": 2, "per_device_train_batch_size": 1, "use_cpu": True, "bf16": False}
    quiet = {"report_to": "none", "save_strategy": "no", "gradient_checkpointing": False}
    training = trainer(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        args=config(str(tmp_path / "model"), **options, **quiet),
        train_dataset=splits["train"],
    ).train()
    assert training.global_step == 2
    assert 0 < training.training_loss < 20
