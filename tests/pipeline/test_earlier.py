"""`run --from`, and the rule that a folder never mixes two searches."""

import json
import shutil

import pytest

import genpilot
from benchmarks.scripted import FIX, Script, faithful
from genpilot import JobError, UsageError
from genpilot.io.decisions import Decision, DecisionLog
from genpilot.io.storage import Folder
from genpilot.records import key_of
from tests.support import (
    FAULTY,
    GOOD,
    TWO_FAULTS,
    assert_consistent,
    catalog,
    cli,
    on_server,
    one_at_a_time,
    requests_of,
    rows,
    run,
    settings,
)


@pytest.fixture
def folders(tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
    return [tmp_path / name for name in "abc"]


def rewrites(folder):
    return {row["prompt"]: row["optimized_prompt"] for row in rows(folder / "out", "results")}


def test_a_rewrite_that_still_works_is_tested_and_taken_without_a_search(folders):
    (a, b, _), script = folders, Script()
    run(a, [TWO_FAULTS, GOOD], search__questions=["Is it sharp?"])
    run(b, [TWO_FAULTS, GOOD], script, start_from=a / "out", generator__model="another")
    assert rewrites(b) == rewrites(a)
    assert not {"decompose", "question", "refine"} & {r.role for r in script.requests}
    (result,) = (row for row in rows(b / "out", "results") if row["prompt"] == TWO_FAULTS)
    assert (result["status"], len(result["questions"])) == ("improved", 3)
    own = [row for row in rows(b / "out", "candidates") if row["key"] == result["key"]]
    assert {row["proposer"] for row in own if row["images"]} == {None, "earlier run"}
    assert sum(row["images"] for row in own) < 8


def test_a_rewrite_that_fails_on_the_new_generator_costs_no_round(folders):
    a, b, _ = folders
    run(a, [FAULTY])
    old = rewrites(a)[FAULTY]
    script = Script(p_yes=lambda text, *rest: 0.05 if text == old else faithful(text, *rest))
    run(b, [FAULTY], script, start_from=a / "out", search__rounds=1, seed=1)
    assert FIX in rewrites(b)[FAULTY] != old


def test_an_earlier_rewrite_must_pass_the_new_guard(folders):
    a, b, _ = folders
    run(a, [FAULTY], Script(propose=lambda *_: f"A tricky kite, {FIX}."))
    run(b, [FAULTY], start_from=a / "out", search__keep=["autumn"])
    assert rows(b / "out", "candidates")[1]["rejection"] == "term: autumn must stay"
    assert "autumn" in rewrites(b)[FAULTY] != FAULTY


def test_the_leader_of_a_search_that_was_stopped_is_carried(folders):
    class Dying(Script):
        async def draw(self, text, seed, frame=None):
            if text.count(",") > 1:
                raise JobError("Gone.")
            return await super().draw(text, seed)

    a, b, _ = folders
    with pytest.raises(JobError):
        run(a, [FAULTY], Dying(p_yes=one_at_a_time, questions=2), search__playbook=False)
    leader = json.loads(next(a.glob("out/_journal/*/*/state.json")).read_text())
    run(b, [FAULTY], start_from=a / "out")
    assert (
        rows(b / "out", "candidates")[1]["text"]
        == leader["candidates"][leader["leaders"][1]]["text"]
    )


def test_no_image_of_the_old_run_is_drawn_again(folders):
    scripts = [Script() for _ in folders]
    for folder, origin, script in zip(folders, [None, *folders], scripts, strict=False):
        run(folder, [FAULTY, GOOD], script, start_from=origin and origin / "out")
    drawn = [pair for script in scripts for pair in script.drawn]
    assert len(set(drawn)) == len(drawn)


@pytest.mark.parametrize("presets", [(), ("paper",), ("rewrite-once",)])
def test_a_text_that_a_reviewer_declined_never_ships_again(folders, presets):
    (a, b, c), script = folders, Script(propose=lambda *_: f"A tricky kite, {FIX}.")
    run(a, [FAULTY], script)
    ((key, declined),) = (
        (row["key"], row["optimized_prompt"]) for row in rows(a / "out", "results")
    )
    DecisionLog(Folder(a / "out")).append([Decision.of(key, FAULTY, FAULTY, declined)])
    for folder, origin in ((b, a), (c, b)):
        run(folder, [FAULTY], script, *presets, start_from=origin / "out")
        assert rewrites(folder) == {FAULTY: FAULTY} != {FAULTY: declined}
    summary = genpilot.rewrite(
        catalog(c, [FAULTY]), c / "blind", settings(), start_from=a / "out", open_models=script.open
    )
    assert summary.rows == {"no_gain": 1}


@pytest.mark.parametrize("step", [1, -1])
def test_rows_that_share_a_prompt_keep_their_own_decisions(tmp_path, step):
    script, cured = Script(propose=lambda *_: f"A tricky kite, {FIX}."), f"A tricky kite, {FIX}."
    path = catalog(tmp_path, [FAULTY] * 2, aspect_ratio=["1:1", "16:9"])
    genpilot.run(path, tmp_path / "a", settings(), open_models=script.open)
    keys = [row["key"] for row in rows(tmp_path / "a", "results")][::step]
    chosen = dict(zip(keys, (FAULTY, cured), strict=True))
    decisions = [Decision.of(key, text, FAULTY, cured) for key, text in chosen.items()]
    DecisionLog(Folder(tmp_path / "a")).append(decisions)
    genpilot.run(
        path, tmp_path / "b", settings(), start_from=tmp_path / "a", open_models=script.open
    )
    assert {r["key"]: r["optimized_prompt"] for r in rows(tmp_path / "b", "results")} == chosen


def test_an_edit_of_a_row_that_was_never_searched_is_tried_too(folders):
    (a, b, _), edited = folders, f"One tricky kite, {FIX} drawn."
    run(a, [GOOD, FAULTY], limit=1)
    DecisionLog(Folder(a / "out")).append([Decision.of(key_of(FAULTY), edited, FAULTY, None)])
    run(b, [FAULTY], start_from=a / "out")
    assert rewrites(b) == {FAULTY: edited}


def test_a_reviewers_own_text_is_what_is_tried_first(folders):
    (a, b, _), edited = folders, f"One tricky kite, {FIX} drawn."
    run(a, [FAULTY])
    (row,) = rows(a / "out", "results")
    DecisionLog(Folder(a / "out")).append(
        [Decision.of(row["key"], edited, FAULTY, row["optimized_prompt"])]
    )
    run(b, [FAULTY], start_from=a / "out")
    assert rewrites(b) == {FAULTY: edited}


def test_the_copy_outlives_the_old_folder_and_passes_on_what_was_not_reached(folders):
    (a, b, c), texts = folders, [GOOD, FAULTY]
    run(a, texts)
    expected = rewrites(a)
    run(b, texts, start_from=a / "out", limit=1)
    shutil.rmtree(a / "out")
    for folder, origin in ((c, b / "out"), (b, a / "out")):
        run(folder, texts, script := Script(), start_from=origin)
        assert (rewrites(folder), requests_of(script, "refine")) == (expected, [])
        assert_consistent(folder / "out", texts)


def test_only_a_new_folder_can_start_from_a_run(folders):
    a, b, c = folders
    run(a, [GOOD])
    run(b, [GOOD])
    for origin in (a, b):
        with pytest.raises(UsageError, match="starts a new folder"):
            run(b, [GOOD], start_from=origin / "out")
    with pytest.raises(UsageError, match="holds no finished work"):
        run(c, [GOOD], start_from=c / "nowhere")
    assert not (c / "out").exists()


def test_the_command_takes_it(folders, server):
    a, b, _ = folders
    run(a, [FAULTY])
    done = cli(
        "run",
        catalog(b, [FAULTY]),
        "--output",
        b / "out",
        "--from",
        a / "out",
        *on_server(server.url),
    )
    assert done.returncode == 0, done.stderr
    assert rewrites(b) == rewrites(a)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored["settings"]["search"].pop("tries"), "search.tries: null -> 3"),
        (lambda stored: stored.update(templates="others"), "searches differently"),
    ],
)
def test_a_folder_refuses_a_newer_setting_and_other_default_templates(tmp_path, change, message):
    run(tmp_path, [GOOD])
    change(stored := json.loads((tmp_path / "out/run.json").read_text()))
    (tmp_path / "out/run.json").write_text(json.dumps(stored))
    with pytest.raises(UsageError, match=message):
        run(tmp_path, [GOOD, FAULTY])


def test_a_folder_is_tied_to_a_templates_text_and_not_to_its_path(tmp_path):
    for name, text in (("a", "Describe it."), ("b", "Describe it."), ("c", "Describe it well.")):
        (tmp_path / name).write_text(text)
    for name in "ab":
        run(tmp_path, [GOOD], roles__caption__template=str(tmp_path / name))
    with pytest.raises(UsageError, match=r"roles\.caption\.template"):
        run(tmp_path, [GOOD], roles__caption__template=str(tmp_path / "c"))
