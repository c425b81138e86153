"""Training sets from several runs."""

import re
from random import Random
from string import ascii_lowercase

import pyarrow.parquet as pq
import pytest

from benchmarks.scripted import FIX, Script, faithful
from genpilot import UsageError
from genpilot.analytics import similarity
from genpilot.analytics.similarity import validation_prompts
from genpilot.export.training import Recipe, training_set
from genpilot.io.storage import Folder
from tests.support import cli, run


def texts(count):
    words = [
        "".join(Random(f"{n} {k}").choices("abcdefghiklmnoprstuw", k=9))
        for n in range(count)
        for k in range(3)
    ]
    return [
        f"A tricky {words[3 * n]} near {words[3 * n + 1]} {words[3 * n + 2]}." for n in range(count)
    ]


def searched(folder, name, chosen, script=None, **values):
    (folder / name).mkdir()
    run(folder / name, chosen, script, **values)
    return Folder(folder / name / "out")


def examples(runs, kind, **recipe):
    return [
        row
        for table in training_set(runs, kind, Recipe(**recipe)).splits.values()
        for row in table.to_pylist()
    ]


def test_a_prompt_of_two_runs_is_one_example_and_another_generator_is_named(tmp_path):
    lucky = searched(tmp_path, "lucky", texts(4), Script(p_yes=lambda *_: 0.95))
    mended = searched(tmp_path, "mended", texts(3))
    joined = examples([lucky, mended], "sft", keep_share=0.5)
    assert sorted(
        (row["source_prompt"], FIX in row["completion"][0]["content"]) for row in joined
    ) == sorted(zip(texts(4), [True] * 3 + [False], strict=True))
    other = searched(tmp_path, "other", texts(3), generator__model="other")
    named = {
        (row["generator"], row["prompt"][0]["content"].split()[8])
        for row in examples([mended, other], "sft")
    }
    assert named == {("scripted", "scripted"), ("other", "other")}
    assert [
        "an image model" in row["prompt"][0]["content"]
        for row in examples([mended, other], "sft", generator="other")
    ] == [True] * 3
    with pytest.raises(UsageError, match="proven gain"):
        examples([mended], "sft", sure=1.01)
    cli(
        "export",
        lucky.url,
        mended.url,
        "--format=prompts",
        "--validation=0",
        "--to",
        tmp_path / "set",
        check=True,
    )
    assert [
        len(own) for own in pq.read_table(tmp_path / "set/train.parquet")["questions"].to_pylist()
    ] == [1] * 4


def test_a_prompt_has_its_side_whatever_else_is_exported():
    whole = validation_prompts(texts(200), 0.2)
    assert 25 < len(whole) < 55
    assert validation_prompts(texts(200)[50:90], 0.2) == whole.intersection(texts(200)[50:90])


def test_dpo_needs_no_seeds_and_length_does_not_tell_the_winner(tmp_path):
    def propose(text, random):
        return f"{text[:-1]}, {FIX if random.random() < 0.5 else 'dim'}{' and so on' * random.randint(0, 6)}."

    draws = iter(range(10**6))

    class Seedless(Script):
        async def draw(self, text, seed, frame=None):
            return await super().draw(text, next(draws))

    folder = searched(
        tmp_path, "a", texts(60), Seedless(seeded=False, propose=propose, p_yes=faithful)
    )
    found = training_set([folder], "dpo", Recipe(validation=0))
    pairs = [
        [row[side][0]["content"] for side in ("chosen", "rejected")]
        for row in found.splits["train"].to_pylist()
    ]
    assert len(pairs) >= 15
    assert not any(FIX in rejected and FIX not in chosen for chosen, rejected in pairs)
    longer = sum((len(a) > len(b)) + (len(a) == len(b)) / 2 for a, b in pairs) / len(pairs)
    assert max(longer, 1 - longer) < 0.6
    assert re.search(rf"length alone predicts \| {max(longer, 1 - longer):.0%}", found.card)


def test_a_catalog_from_one_template_is_split_without_trying_all_pairs(monkeypatch):
    random, tried, real = Random(0), [], similarity.are_near
    names = ["".join(random.choices(ascii_lowercase, k=24)) for _ in range(400)]
    texts = [f"A studio photo of {name} on a white background, soft light" for name in names]
    monkeypatch.setattr(similarity, "are_near", lambda *pair: tried.append(pair) or real(*pair))
    held = similarity.validation_prompts([*texts, *(f"{text}, 4k" for text in texts)], 0.2)
    assert 120 < len(held) < 200
    assert all((text in held) == (f"{text}, 4k" in held) for text in texts)
    assert len(tried) <= 800 * similarity.MATES
