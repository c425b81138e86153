"""Decisions from a sheet, and where decisions reach."""

import csv
import json

import openpyxl
import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import Script
from genpilot import UsageError
from genpilot.export.catalog import export_catalog
from genpilot.export.images import export_images
from genpilot.export.training import Recipe, export_training_set
from genpilot.io.decisions import Decision, DecisionLog
from genpilot.io.storage import Folder
from genpilot.review.sheet import import_sheet
from tests.support import FAULTY, TWO_FAULTS, cli, run

FIRST = 5  # This row and every other one after it are rewritten.


def sheet(out, changes, extras=("decision",)):
    """An exported CSV with some cells changed, and its rows in another order."""
    export_catalog(Folder(out), "csv", str(path := out.with_name("sheet.csv")), extras)
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = [
            {"decision": ""} | line | changes.get(n, {})
            for n, line in enumerate(csv.DictReader(file))
        ]
    with path.open("w", encoding="utf-8", newline="") as file:
        (writer := csv.DictWriter(file, lines[0], delimiter=";")).writeheader()
        writer.writerows(lines[::-1])
    return str(path)


def shipped(out):
    return pq.read_table(out / "catalog.parquet").to_pylist()


CHANGES = {
    4: {"decision": "original"},
    FIRST: {"decision": " Accept"},
    FIRST + 2: {"decision": "no"},
    FIRST + 4: {"optimized_prompt": "'-my own text"},
}


@pytest.mark.parametrize("extras", [["decision"], []])
def test_a_sheets_decisions_and_edits_are_imported_once(out, extras):
    before, path = shipped(out), sheet(out, CHANGES, extras)
    assert len(import_sheet(Folder(out), path).decisions) == 4
    assert {
        n: (row["decision"], row["optimized_prompt"])
        for n, row in enumerate(shipped(out))
        if row["decision"]
    } == {
        4: ("original", before[4]["prompt"]),
        FIRST: ("accepted", before[FIRST]["optimized_prompt"]),
        FIRST + 2: ("original", before[FIRST + 2]["prompt"]),
        FIRST + 4: ("edited", "-my own text"),
    }
    assert import_sheet(Folder(out), path) == import_sheet(Folder(out), sheet(out, {})) == ([], 0)
    ((again,), _) = import_sheet(Folder(out), sheet(out, {FIRST + 2: {"decision": "accepted"}}))
    assert again.text == before[FIRST + 2]["optimized_prompt"]


def test_a_workbook_goes_out_and_comes_back_by_the_commands(out):
    path = out.with_name("sheet.xlsx")
    cli("export", out, "--format=xlsx", "--to", path, "--with=reason,decision", check=True)
    book = openpyxl.load_workbook(path)
    column = [cell.value for cell in book.active[1]].index("decision") + 1
    book.active.cell(FIRST + 2, column, "original")
    book.save(path)
    assert "1 original kept" in cli("review", out, "--import", path, check=True).stdout
    assert "agrees with the judge on 0 of 1" in cli("status", out).stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({1: {"decision": "maybe"}}, "'maybe' is none of"),
        (
            {7: {"optimized_prompt": "of another search", "score_after": "0.5"}},
            "not from this search",
        ),
        ({1: {"decision": "original", "optimized_prompt": "new"}}, "Choose one"),
        ({1: {"prompt": "???", "optimized_prompt": "??? ?"}}, "another encoding"),
        ({0: {"decision": "accepted"}, 29: {"decision": "original"}}, "another decision"),
    ],
)
def test_one_bad_row_refuses_the_sheet(out, changes, message):
    with pytest.raises(UsageError, match=f"Nothing was imported.*\n  row .*{message}"):
        import_sheet(Folder(out), sheet(out, CHANGES | changes))
    assert not (out / "decisions").exists()


def test_a_sheet_from_before_a_row_was_finished_does_not_decline_its_rewrite(tmp_path):
    run(tmp_path, [FAULTY, TWO_FAULTS], limit=1)
    path = sheet(tmp_path / "out", {})
    run(tmp_path, [FAULTY, TWO_FAULTS])
    assert import_sheet(Folder(tmp_path / "out"), path) == ([], 0)


def test_accepting_all_skips_the_rows_that_have_nothing_to_accept(out):
    changes = {n: {"decision": "accepted"} for n in range(31)}
    changes[FIRST] = {"decision": "edited", "optimized_prompt": shipped(out)[FIRST]["prompt"]}
    assert import_sheet(Folder(out), sheet(out, changes)).skipped == 3
    assert [shipped(out)[n]["decision"] for n in (2, 3, 30, FIRST)] == [
        None,
        None,
        None,
        "original",
    ]


def test_a_decision_before_the_search_stands_and_is_no_verdict_on_its_rewrite(tmp_path):
    run(tmp_path, [FAULTY, TWO_FAULTS], limit=1)
    import_sheet(Folder(out := tmp_path / "out"), sheet(out, {1: {"decision": "original"}}))
    summary = run(tmp_path, [FAULTY, TWO_FAULTS])
    assert (shipped(out)[1]["optimized_prompt"], summary.reviewed.judged) == (TWO_FAULTS, 0)
    assert export_training_set([Folder(out)], "dpo", str(tmp_path / "set"), Recipe()) == {
        "train": 1
    }


def test_two_reviewers_of_one_folder_lose_no_decision(tmp_path):
    one, other = DecisionLog(Folder(tmp_path)), DecisionLog(Folder(tmp_path))
    one.append([Decision.of("a", "x", "p", "r"), Decision.of("b", "p", "p", "r")])
    other.append([Decision(key="a"), Decision.of("c", "r", "p", "r")])
    assert {key: d.decision for key, d in DecisionLog(Folder(tmp_path)).standing.items()} == {
        "b": "original",
        "c": "accepted",
    }


def test_decisions_reach_the_training_sets(out, tmp_path):
    before = shipped(out)
    import_sheet(Folder(out), sheet(out, CHANGES))
    sets = {}
    for kind in ("sft", "dpo"):
        export_training_set([Folder(out)], kind, str(tmp_path / kind), Recipe(validation=0))
        sets[kind] = {
            row["source_prompt"]: row
            for row in pq.read_table(tmp_path / kind / "train.parquet").to_pylist()
        }
    accepted, declined, edited = (before[FIRST + n] for n in (0, 2, 4))
    assert declined["prompt"] not in sets["sft"]
    assert [
        sets["sft"][row["prompt"]]["completion"][0]["content"] for row in (accepted, edited)
    ] == [accepted["optimized_prompt"], "-my own text"]
    for row, chosen in ((declined, declined["prompt"]), (edited, "-my own text")):
        pair = sets["dpo"][row["prompt"]]
        assert (pair["chosen"][0]["content"], pair["rejected"][0]["content"], pair["gain"]) == (
            chosen,
            row["optimized_prompt"],
            None,
        )
    assert "Only the 2 examples" in (tmp_path / "sft/README.md").read_text()


def test_an_export_adds_only_what_is_true_of_the_text_that_ships(out, tmp_path):
    evaluation = genpilot.evaluate(out, open_models=Script().open)
    import_sheet(Folder(out), sheet(out, CHANGES))
    extras = ["reason", "faults", "evidence", "evaluation"]
    export_catalog(Folder(out), "jsonl", str(tmp_path / "a.jsonl"), extras, evaluation.id)
    lines = list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines()))
    names = "faults_fixed", "evaluated_before", "evaluated_after"
    assert [[lines[FIRST + n][name] for name in names] for n in (0, 2, 4)] == [
        ["omission: Is the kite visible?", 0, 1],
        [None, 0, 0],
        [None, 0, None],
    ]
    assert [lines[FIRST + n]["p_better"] is None for n in (0, 2, 4)] == [False, True, True]
    for n, words in {
        2: "limit is 8,000",
        FIRST: "“Is the kite visible?” held in",
        FIRST + 2: "kept the original",
    }.items():
        assert words in lines[n]["reason"]


def test_a_benchmarks_images_are_of_the_text_that_ships(tmp_path, script):
    run(tmp_path, [FAULTY])
    genpilot.evaluate(out := tmp_path / "out", open_models=Script().open)
    import_sheet(Folder(out), sheet(out, {0: {"optimized_prompt": "A kite."}}))
    with pytest.raises(UsageError, match="1 prompts lack 4 images of their text"):
        export_images(Folder(out), None, "dpg", str(tmp_path / "a"))
    genpilot.evaluate(out, open_models=script.open)
    assert {text for text, _ in script.drawn} == {FAULTY, "A kite."}
    assert export_images(Folder(out), None, "dpg", str(tmp_path / "a")) == (1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format=csv", "--margin=0.1"], "--margin does not apply to csv"),
        (["--format=sft", "--with=reason"], "--with does not apply to sft"),
        (["--format=dpo", "--original"], "--original does not apply to dpo"),
        (["--format=csv", "--to=a.xlsx"], "names a .xlsx file"),
        (["--format=csv", "--with=luck"], "cannot add 'luck'"),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(out, options, message):
    done = cli("export", out, "--to", out.with_name("new"), *options)
    assert (done.returncode, message in done.stderr, out.with_name("new").exists()) == (
        2,
        True,
        False,
    )
