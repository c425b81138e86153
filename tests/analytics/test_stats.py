from unittest.mock import Mock

import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import Script, faithful
from genpilot import UsageError
from genpilot.analytics.speech import speech_shift
from genpilot.analytics.summary import summarize
from genpilot.io import packs
from genpilot.io.storage import Folder
from genpilot.pipeline.aggregate import aggregate
from tests.support import FAULTY, GOOD, TWO_FAULTS, catalog, prompts, rows, run, settings

STUCK = "A tricky ghost haunts the attic of a very old house."
COLUMN = 'team"; DROP/../x'


class Labelling(Script):
    def say(self, request, turn, random):
        if request.role != "integrate":
            return super().say(request, turn, random)
        patterns = [
            "color" if "horse" in line else "omission"
            for line in turn.splitlines()
            if " No, by the " in line
        ]
        return {"errors": [{"explanation": "x", "pattern": p, "same_as": 0} for p in patterns]}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stats")
    script = Labelling(
        p_yes=lambda text, seed, question: 0.1 if "ghost" in text else faithful(text, 0, question),
        propose=lambda piece, random: piece.replace(".", ", plainly."),
    )
    path = catalog(
        folder, [FAULTY, TWO_FAULTS, STUCK, GOOD, FAULTY], **{COLUMN: [1, 1, 2, None, 1]}
    )
    genpilot.run(path, folder / "out", settings(), open_models=script.open)
    return folder / "out"


def stats(out, name, *columns):
    table = pq.read_table(out / f"stats/{name}.parquet", columns=list(columns))
    return [tuple(row.values()) for row in table.to_pylist()]


def test_patterns_by_frequency_fix_rate_and_cost(out):
    results = [row for row in rows(out, "results") if row["prompt"] != GOOD]
    gain = sum(row["score_after"] - row["score_before"] for row in results) / 3
    images = sum(row["images"] for row in results) / 3
    names = "pattern errors prompts share_fixed mean_rounds_to_fix mean_gain mean_images".split()
    omission, color = stats(out, "error_patterns", *names)
    assert omission == pytest.approx(("omission", 3, 3, 2 / 3, 1, gain, images))
    assert color[:5] == ("color", 1, 1, 1, 1)


def test_pairs_branches_and_added_words(out):
    pairs = stats(out, "pattern_pairs", "pattern", "other_pattern", "prompts", "lift")
    assert pairs == [("color", "omission", 1, pytest.approx(4 / 3))]
    assert stats(out, "error_branches", "branch", "errors") == [("questions", 1), ("questions", 3)]
    words = stats(out, "added_words", "pattern", "word", "prompts")
    assert words == [("color", "plainly", 1), ("omission", "plainly", 2)]


def test_score_by_round_keeps_prompts_that_have_stopped(out):
    rounds = stats(out, "score_by_round", "round", "prompts", "still_searching", "mean_score")
    assert [row[:3] for row in rounds[:3]] == [(0, 4, 4), (1, 4, 4), (2, 4, 1)]
    assert rounds[0][3] < 0.4 < rounds[1][3] == pytest.approx(rounds[-1][3])


def test_statistics_by_a_column_with_any_name(out):
    aggregate(Folder(out), [COLUMN])
    (folder,) = out.glob("stats/by_*")
    found = stats(out, f"{folder.name}/error_patterns", "group", "pattern", "errors", "share_fixed")
    assert found == [("1", "omission", 2, 1), ("1", "color", 1, 1), ("2", "omission", 1, 0)]
    with pytest.raises(UsageError, match="Did you mean prompt"):
        aggregate(Folder(out), ["promt"])


def test_the_shift_in_parts_of_speech():
    shift = {row["part"]: row for row in speech_shift(["a dog"], ["a big, happy dog"]).to_pylist()}
    assert (shift["adjective"]["shift"], shift["noun"]["before"], shift["noun"]["after"]) == (
        0.5,
        0.5,
        0.25,
    )


def test_packed_shards_read_as_loose_ones_do_even_if_two_packs_overlap(tmp_path, monkeypatch):
    loose = run(tmp_path, prompts(7), shard_size=1)
    monkeypatch.setattr(packs, "SIZE", 3)
    packs.pack(folder := Folder(tmp_path / "out"))
    first, _ = tmp_path.glob("out/_packs/results/*")
    first.with_name("copy.parquet").write_bytes(first.read_bytes())
    monkeypatch.setattr(packs, "read_table", spy := Mock(wraps=packs.read_table))
    packed = summarize(folder)
    assert (packed.rows, packed.examples, packed.spent.cost.images) == (
        loose.rows,
        loose.examples,
        loose.spent.cost.images,
    )
    assert spy.call_count == 2  # The seventh shard's results and failures.
