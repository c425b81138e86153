import csv
import gzip
import io
import json

import fsspec
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genpilot import UsageError
from genpilot.io.catalog import formats, open_catalog, source

PROMPTS = ["a café, at night; “wet”", 'a sign:\n"OPEN"', "NA", "null", "007", " padded "]
IDS = ["001", "2", "1e3", "NA", "5", "6"]
TABLE = {"id": IDS, "Prompt": PROMPTS}


def read(path, column=None):
    catalog = open_catalog(str(path), column)
    return pa.Table.from_batches(catalog.batches(), catalog.schema).to_pydict()


def saved(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


ROWS = [list(TABLE), *zip(IDS, PROMPTS, strict=True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        as_csv(ROWS),
        as_csv(ROWS, delimiter=";"),
        as_csv(ROWS, delimiter="\t"),
        as_csv(ROWS, quoting=csv.QUOTE_ALL),
        as_csv(ROWS).replace("\n", "\r\n"),
        as_csv([["Spring catalog, draft 2", ""], [], *ROWS[:3], ["", ""], *ROWS[3:], []]),
        "sep=;\n" + as_csv([[*row, ""] for row in ROWS], delimiter=";"),
        f"```csv\n{as_csv(ROWS)}```\n",
    ],
    ids=["clean", "semicolons", "tabs", "quoted", "crlf", "title and blanks", "excel", "fenced"],
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    assert read(saved(tmp_path / "a.CSV", text, encoding)) == TABLE


@pytest.mark.parametrize("header", ["prompt", '"prompt"', "text", "My list\nCaption"])
def test_a_single_column_keeps_its_commas(tmp_path, header):
    path = saved(tmp_path / "a.csv", f'{header}\na cat, a dog\n"red, ""blue"""\nx; y\n')
    assert list(read(path).values()) == [["a cat, a dog", 'red, "blue"', "x; y"]]


@given(st.lists(st.text("ab,;|\t\"'\n =é猫", max_size=12), max_size=5), st.sampled_from(",;\t"))
def test_any_prompt_survives_csv(prompts, delimiter):
    data = as_csv([["id", "prompt"], *enumerate(prompts)], delimiter=delimiter)
    assert formats.read_csv(data, None)["prompt"].to_pylist() == prompts


def test_a_typed_csv_may_have_a_space_after_each_comma(tmp_path):
    path = saved(tmp_path / "a.csv", 'id, prompt\n1, "a cat, a dog"\n')
    assert read(path) == {"id": ["1"], "prompt": ["a cat, a dog"]}


def test_the_delimiter_is_the_one_that_parts_the_prompt_column(tmp_path):
    path = saved(tmp_path / "a.csv", "id;prompt;size (w, h)\n1;a cat;2, 3\n")
    assert read(path) == {"id": ["1"], "prompt": ["a cat"], "size (w, h)": ["2, 3"]}


def test_a_folder_leaves_out_a_runs_output_and_refuses_a_mix_of_formats(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("a.txt", "out/_catalog.parquet", "out/catalog.parquet"):
        saved(tmp_path / name, "a cat")
    assert read(tmp_path)["id"] == ["a"]
    saved(tmp_path / "b.parquet", "")
    with pytest.raises(UsageError, match="mixes"):
        read(tmp_path)


def test_tsv_is_unquoted(tmp_path):
    path = saved(tmp_path / "a.tsv", 'Prompt\tNote\n"HI" on a wall\t\n"open\tx\n')
    assert read(path) == {"Prompt": ['"HI" on a wall', '"open'], "Note": ["", "x"]}


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_tsv_that_a_spreadsheet_quoted(tmp_path, quoting):
    assert read(saved(tmp_path / "a.tsv", as_csv(ROWS, delimiter="\t", quoting=quoting))) == TABLE


@pytest.mark.parametrize(
    "prompts", [['"OPEN"', "a cat"], ['"open', "a cat", 'shut"'], ['"a, b"', 'a 5" nail']]
)
def test_quotes_that_no_spreadsheet_wrote_stay_in_a_tsv(tmp_path, prompts):
    text = "id\tprompt\n" + "".join(f"{n}\t{prompt}\n" for n, prompt in enumerate(prompts))
    assert read(saved(tmp_path / "a.tsv", text))["prompt"] == prompts


@pytest.mark.parametrize(
    ("encoding", "prompts"),
    [
        ("cp1250", ["żółty kot śpi na krześle", "dvě červené růže", "łódź na jeziorze"] * 2),
        ("cp1251", ["a wooden boat on a lake", "красная кошка на синем стуле", "a lighthouse"]),
        ("cp1254", ["kırmızı bir kuş ağaçta", "iki yeşil şişe", "güneşli bir sokak"] * 2),
        ("gbk", ["两只猫在桌子上", "一只红色的鸟在树上"]),
    ],
)
def test_a_code_page_is_recognised_and_said(tmp_path, caplog, encoding, prompts):
    path = saved(tmp_path / "a.csv", as_csv([["id", "prompt"], *enumerate(prompts)]), encoding)
    assert read(path)["prompt"] == prompts
    assert next(text for text in prompts if not text.isascii()) in caplog.text
    assert "--encoding" in caplog.text


def test_a_named_encoding_is_used_and_unicode_needs_no_word(tmp_path, caplog):
    path = saved(tmp_path / "a.txt", "a cat\n" * 50_000 + "два кота\n", "cp866")
    catalog = open_catalog(str(path), encoding="cp866")
    assert catalog.prompts(list(catalog.batches())[-1])[-1] == "два кота"
    assert read(saved(path, "a cat\n" * 50_000 + "два кота\n"))["prompt"][-1] == "два кота"
    assert read(saved(path, "~{ab~} \x1b[0m\n"))["prompt"] == ["~{ab~} \x1b[0m"]
    assert not caplog.text
    with pytest.raises(UsageError, match="unknown encoding: klingon"):
        open_catalog(str(path), encoding="klingon")


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("id,Prompts\n1,a cat\n", "Prompts"),
        ("Prompts\na cat\n", "Prompts"),
        ("Prompts\nid,prompt\n1,a cat\n", "prompt"),
        ("prompts,text\n3,a cat\n", "text"),
    ],
)
def test_a_plural_names_the_prompt_column_if_nothing_else_does(tmp_path, text, column):
    catalog = open_catalog(str(saved(tmp_path / "a.csv", text)))
    assert (catalog.prompt_column, catalog.prompts(next(catalog.batches()))) == (column, ["a cat"])


def test_json_lines_and_arrays(tmp_path):
    records = [{"id": i, "Prompt": p} for i, p in zip(IDS, PROMPTS, strict=True)]
    lines = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    assert read(saved(tmp_path / "a.jsonl", lines, "utf-8-sig")) == TABLE
    assert read(saved(tmp_path / "a.json", json.dumps(records), "utf-16")) == TABLE
    assert read(saved(tmp_path / "b.json", json.dumps(PROMPTS))) == {"prompt": PROMPTS}


def test_json_values_are_not_reinterpreted(tmp_path):
    records = [
        {"text": 7, "day": "2026-01-02", "tags": ["a"], "odd": [{"at": ["above", 0]}]},
        {"text": "a\u2028b", "tags": [], "odd": {}},
    ]
    path = saved(
        tmp_path / "a.jsonl", "\n".join(json.dumps(r, ensure_ascii=False) for r in records)
    )
    assert read(path) == {
        "text": ["7", "a\u2028b"],
        "day": ["2026-01-02", None],
        "tags": [["a"], []],
        "odd": ['[{"at": ["above", 0]}]', "{}"],
    }


def test_xlsx(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Prompts")
    for row in [["Spring catalog"], [], [*TABLE, "n"], *([*row, 7] for row in ROWS[1:])]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == TABLE | {"n": [7] * 6}


def test_text_files(tmp_path):
    assert read(saved(tmp_path / "10.txt", "a, b\r\n\r\n007\r\n")) == {"prompt": ["a, b", "007"]}
    saved(tmp_path / "007.txt", "a cat\n", "utf-16")
    saved(tmp_path / "empty.txt", "")
    saved(tmp_path / "._007.txt", "\0")
    assert read(tmp_path) == {"id": ["007", "10", "empty"], "prompt": ["a cat", "a, b\n\n007", ""]}


def test_a_folder_or_glob_of_parquet_keeps_every_column(tmp_path):
    for name, columns in {
        "size=07": {"prompt": ["a"]},
        "size=8": {"n": [1], "prompt": ["b"]},
    }.items():
        (tmp_path / name).mkdir()
        pq.write_table(pa.table(columns), tmp_path / name / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path) == {"prompt": ["a", "b"], "n": [None, 1], "size": ["07", "8"]}
    assert read(tmp_path / "*/*.parquet")["prompt"] == ["a", "b"]


def test_any_fsspec_url_and_compression():
    fsspec.filesystem("memory").pipe("catalogs/a.csv.gz", gzip.compress(as_csv(ROWS).encode()))
    assert read("memory://catalogs/a.csv.gz") == TABLE


def test_the_prompt_column_can_be_named(tmp_path):
    path = saved(tmp_path / "a.csv", "Title\nidea;text\na, b;c\n")
    assert open_catalog(str(path), "Idea").prompt_column == "idea"
    assert read(path, "idea") == {"idea": ["a, b"], "text": ["c"]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"id,idea\n1,a\n", "Its columns are: id, idea. Name one with --prompt-column"),
        ("a.csv", b"idea,kind\na cat,photo\na sign,text\nb,c\n", "Its columns are: idea, kind"),
        ("a.csv", b"prompt,Text\na,b\n", "several columns"),
        ("a.csv", b"prompt,prompt\na,b\n", "two columns named prompt"),
        ("a.csv", b"id,prompt\n1,a\n2,a cat, a dog\n", "line 3 has 3 fields"),
        ("a.csv", b'id,prompt\n1,"open\n2,b\n', "quotes on line 2"),
        ("a.csv", b'prompt\n"HI" on a wall\n', "quotes on line 2"),
        ("a.txt", b"a cat on a mat, and\0 a dog", "NUL characters"),
        ("a.csv", b"", "it is empty"),
        ("a.csv", b"PK\x03\x04" + bytes(range(256)), "--encoding"),
        ("a.jsonl", b'{"prompt": "a"}\n{"prompt": \n', "line 2 is not valid JSON"),
        ("a.jsonl", b'{"prompt": [{"role": "user"}]}', "holds lists or objects"),
        ("a.json", b'{"prompts": []}', "must hold an array"),
        ("a.xlsx", b"prompt\na", "not an xlsx workbook"),
        ("a.parquet", b"prompt\na cat\n", "Parquet"),
        ("a.docx", b"", "must end in one of"),
        ("missing.csv", None, "no such file"),
    ],
)
def test_a_bad_catalog_is_refused_with_the_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=f"{name} cannot be read: .*" + message):
        read(tmp_path / name)


def test_a_file_past_the_limit_is_refused_even_when_it_is_compressed(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1_000)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a cat\n" * 1_000))
    with pytest.raises(UsageError, match="Save it as Parquet"):
        read(tmp_path / "a.txt.gz")
