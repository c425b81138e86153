"""Columns that give a row a negative prompt, a size, terms or questions of its own."""

import datetime
import hashlib
import logging

import openpyxl
import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import Script
from genpilot import UsageError
from genpilot.configs.settings import Columns
from genpilot.io.catalog import open_catalog
from genpilot.records import Frame, RowSettings
from tests.models.support import error, watched
from tests.support import FAULTY, GOOD, catalog, rows, settings


def read(path, **columns):
    found = open_catalog(str(path), columns=Columns(**columns))
    return found.settings(next(found.batches()), 0)


@pytest.mark.parametrize(
    ("setting", "cell", "expected"),
    [
        ("aspect_ratio", "16:9", {"aspect_ratio": "16:9"}),
        ("aspect_ratio", "16:09:00", {"aspect_ratio": "16:9"}),
        ("aspect_ratio", " 2 / 3", {"aspect_ratio": "2:3"}),
        ("aspect_ratio", "1,5", {"aspect_ratio": "1.5:1"}),
        ("aspect_ratio", float("nan"), None),
        ("size", "832 × 1216", {"width": 832, "height": 1216}),
        ("size", [512, 768], {"width": 512, "height": 768}),
        ("negative_prompt", "blurry, text\nlogo", {"negative_prompt": "blurry, text\nlogo"}),
        ("negative_prompt", ["blurry", "text"], {"negative_prompt": "blurry, text"}),
        ("negative_prompt", " ", None),
        ("keep", "ohwx; Acme Pro, ohwx", {"keep": ("ohwx", "Acme Pro")}),
        ("keep", ["Smith, Jones"], {"keep": ("Smith, Jones",)}),
        ("keep", [], None),
        (
            "questions",
            'Is it red, or pink? Does it say "Why?" in gold?',
            {"questions": ("Is it red, or pink?", 'Does it say "Why?" in gold?')},
        ),
    ],
)
def test_a_cell_as_people_write_it(tmp_path, setting, cell, expected):
    path = catalog(tmp_path, [GOOD], mine=[cell])
    assert read(path, **{setting: "mine"}) == [expected and RowSettings(**expected)]


def test_a_ratio_that_a_spreadsheet_took_for_a_time(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Prompt", "Aspect Ratio"],
        ["a", datetime.time(4, 3)],
        ["b", datetime.timedelta(hours=32, minutes=9)],
    ):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert [row.aspect_ratio for row in read(tmp_path / "a.xlsx")] == ["4:3", "32:9"]


def test_only_three_columns_are_used_by_name_and_a_tick_box_is_not(tmp_path):
    assert read(catalog(tmp_path, [GOOD], keep=[True], size=["XL"], questions=["Why?"])) == [None]
    assert read(catalog(tmp_path, [GOOD], aspect_ratio=["wide"]), aspect_ratio=None) == [None]


@pytest.mark.parametrize(
    ("columns", "values", "message"),
    [
        (
            {"aspect_ratio": ["1:1", "wide"]},
            {},
            r"row 2, the column aspect_ratio holds 'wide'.*columns.aspect_ratio=null",
        ),
        ({"aspect_ratio": ["1:1", "0:0"]}, {}, "row 2"),
        (
            {"w": [512, 99_999], "h": [512, 512]},
            {"columns__width": "w", "columns__height": "h"},
            "row 2.*from 16 to 8192",
        ),
        ({"w": [512, 512]}, {"columns__width": "w"}, "both a width and a height"),
        (
            {"negative": ["a", "b"]},
            {"columns__negative_prompt": "negativ"},
            "Did you mean negative",
        ),
    ],
)
def test_a_bad_cell_or_mapping_is_refused_before_any_work(tmp_path, columns, values, message):
    with pytest.raises(UsageError, match=message):
        genpilot.run(
            catalog(tmp_path, [GOOD, FAULTY], **columns),
            tmp_path / "out",
            settings(**values),
            open_models=Script().open,
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("ratio", "own", "size"),
    [
        ("16:9", 1024, (1376, 768)),
        ("2:3", 1024, (832, 1248)),
        ("1:1", 512, (512, 512)),
        ("2:1", 64, (96, 48)),
    ],
)
def test_a_ratio_keeps_the_generators_area(ratio, own, size):
    assert Frame(aspect_ratio=ratio).size(own, own) == size


def test_rows_that_differ_are_different_work_in_the_search_and_the_evaluation(
    tmp_path, server, caplog
):
    caplog.set_level(logging.INFO, "genpilot")
    path = catalog(
        tmp_path,
        [FAULTY] * 4,
        negative_prompt=[None, "blurry", "", "blurry"],
        aspect_ratio=[None, None, "16:9", None],
        width=[1, 2, 3, 4],
    )
    bodies, out = watched(server), tmp_path / "out"

    def frames():
        drawn = [body for body in bodies if "kite" in body.get("prompt", "")]
        bodies.clear()
        return {(body["negative_prompt"], body["size"]) for body in drawn}

    on_server = {"agent__base_url": server.url, "generator__base_url": server.url}
    own = {"generator__negative_prompt": "ugly", "generator__width": 512, "generator__height": 512}
    assert genpilot.run(path, out, settings(**on_server, **own)).rows == {"improved": 4}
    assert frames() == (
        expected := {("ugly", "512x512"), ("blurry", "512x512"), ("ugly", "672x384")}
    )
    assert "'negative_prompt' as negative_prompt, 'aspect_ratio' as aspect_ratio" in caplog.text
    assert "--set columns.width=width" in caplog.text
    results = {row["key"]: row["row_settings"] for row in rows(out, "results")}
    assert (len(results), results[hashlib.sha256(FAULTY.encode()).hexdigest()[:32]]) == (3, None)
    evaluation = genpilot.evaluate(out)
    assert (evaluation.prompts, frames()) == (3, expected)
    assert {
        row["prompt_key"] for row in rows(out / "evaluations" / evaluation.id, "results")
    } == set(results)


def test_a_rows_terms_and_questions_hold_for_that_row_alone(tmp_path):
    script = Script(propose=lambda text, random: f"{text.replace('autumn ', '')[:-1]}, plainly.")
    path = catalog(
        tmp_path, [FAULTY] * 3, keep=[None, "autumn", None], ask=[None, None, "Is the sky blue?"]
    )
    genpilot.run(
        path, tmp_path / "out", settings(columns__questions="ask"), open_models=script.open
    )
    assert pq.read_table(tmp_path / "out/catalog.parquet")["status"].to_pylist() == [
        "improved",
        "no_gain",
        "improved",
    ]
    assert sorted(len(row["questions"]) for row in rows(tmp_path / "out", "results")) == [1, 1, 2]


def test_a_setting_that_the_server_refuses_fails_its_row_with_the_remedy(tmp_path, server):
    server.interfere = lambda body: (
        error(400, "Unknown parameter: 'negative_prompt'.") if "negative_prompt" in body else None
    )
    path, urls = (
        catalog(tmp_path, [GOOD] * 2, negative_prompt=[None, "blurry"]),
        {"agent__base_url": server.url, "generator__base_url": server.url},
    )
    summary = genpilot.run(path, tmp_path / "out", settings(**urls))
    assert summary.rows == {"already_good": 1, "failed": 1}
    assert "--set columns.negative_prompt=null" in summary.failures[0].message
    assert genpilot.run(
        path, tmp_path / "out", settings(**urls, columns__negative_prompt=None)
    ).rows == {"already_good": 2}
