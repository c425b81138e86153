import json
import shutil

import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import genpilot
from benchmarks.scripted import FAULT, FIX, Script, faithful
from genpilot import UsageError
from genpilot.evaluation.official import official_marks, store_official
from genpilot.export.images import export_images
from genpilot.io.storage import Folder
from genpilot.ports import PromptError
from tests.models.support import error
from tests.support import HOSTILE, catalog, cli, on_server, prompts, requests_of, rows, settings

TEXTS = [HOSTILE, *prompts(20)[1:]]


def night(root, day, script=None, texts=TEXTS, values=None, **options):
    path, chosen = catalog(root.parent, texts), settings(**values or {})
    opened = (script or Script()).open
    return genpilot.run_night(
        path, root, chosen, date=f"2027-01-{day:02}", open_models=opened, **options
    )


def failing(*takes):
    """A checkpoint that draws these prompts wrong, however they are worded."""
    return Script(
        p_yes=lambda text, *more: (
            0.05
            if any(f"t{n}{end}" in text for n in takes for end in ".,")
            else faithful(text, *more)
        )
    )


def overall(found):
    figure = found.scores["judge"].figures[0]
    return figure.before, figure.after


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    root = tmp_path_factory.mktemp("nights") / "root"
    found = night(root, 1)
    assert (found.status, found.baseline, found.searched, overall(found)) == (
        "ok",
        None,
        20,
        (50, 100),
    )
    return root


@pytest.fixture
def root(first, tmp_path):
    return shutil.copytree(first, tmp_path / "root")


def test_an_unchanged_night_only_scores_and_a_rerun_does_nothing(root, script):
    found = night(root, 2, script)
    assert (found.status, found.baseline, found.searched, overall(found)) == (
        "ok",
        "2027-01-01",
        0,
        (50, 100),
    )
    assert (len(script.drawn), {request.role for request in script.requests}) == (
        30 * 4,
        {"answer"},
    )
    assert (night(root, 2, script), len(script.drawn)) == (found, 30 * 4)
    assert export_images(Folder(root / "2027-01-02"), None, "dpg", str(root.parent / "images")) == (
        20,
        0,
    )


def test_originals_that_fall_are_a_regression_and_make_no_baseline(root):
    broken = Script(
        p_yes=lambda text, seed, question: 0.95 if FIX in text or "t1." in text else 0.05
    )
    found = night(root, 2, broken, values={"generator__steps": 1})
    assert (found.status, "average of the originals" in found.regressions) == ("regression", True)
    assert "evaluation.generator.steps: null -> 1" in found.differences
    assert not requests_of(broken, "refine")
    assert night(root, 3).baseline == "2027-01-01"


def test_only_a_rewrite_that_has_stopped_helping_is_searched_again(root):
    old = {
        row["prompt"]: row["optimized_prompt"]
        for row in rows(root / "2027-01-01/search", "results")
    }
    script = Script(
        p_yes=lambda text, *more: 0.05 if text == old[TEXTS[2]] else faithful(text, *more)
    )
    found = night(root, 2, script)
    assert (found.status, found.searched_again, overall(found)) == ("ok", 1, (50, 95))
    (repaired,) = rows(root / "2027-01-02/repair", "results")
    assert (repaired["prompt"], repaired["status"]) == (TEXTS[2], "improved")
    assert not requests_of(script, "question")
    pinned = json.loads((root / "playbook.json").read_text())
    assert (
        json.loads((root / "2027-01-02/repair/run.json").read_text())["settings"]["search"][
            "playbook"
        ]
        == pinned
    )
    seeds = [
        {row["seed"] for path in root.glob(f"2027-01-02/{kind}/*") for row in rows(path, "images")}
        for kind in ("evaluations", "choices")
    ]
    assert all(seeds) and not seeds[0] & seeds[1]
    assert overall(night(root, 3, script)) == (50, 100)


@pytest.mark.parametrize("harms", [False, True])
def test_a_rewrite_gives_way_to_its_original_only_if_it_does_harm(root, harms):
    def p_yes(text, *more):
        if "t2." in text or "t2," in text:
            return 0.95 if harms and text == TEXTS[2] else 0.05
        return faithful(text, *more)

    assert night(root, 2, Script(p_yes=p_yes)).searched_again == 1
    night(root, 3, Script(p_yes=p_yes))
    standing = pq.read_table(root / "2027-01-03/_catalog.parquet")["rewrite"].to_pylist()
    assert (standing[2] == TEXTS[2]) == harms


def test_a_refused_rerun_leaves_the_night_as_it_was(root):
    def kept():
        return {path: path.read_bytes() for path in root.glob("_[ns]*/2027-01-01.json")}

    before = kept()
    with pytest.raises(UsageError, match="--date 2027-01-01b"):
        night(root, 1, values={"generator__revision": "other"})
    assert kept() == before and len(before) == 2


def test_a_night_is_not_passed_for_want_of_its_baseline(root):
    shutil.rmtree(root / "2027-01-01")
    with pytest.raises(UsageError, match="no finished night 2027-01-01"):
        night(root, 2)
    assert night(root, 2, baseline="2027-01-02").baseline is None


def test_a_new_prompt_is_searched_before_it_is_scored(root):
    found = night(root, 2, texts=[*TEXTS[1:], "A tricky horse runs."])
    assert (found.status, found.searched, overall(found)) == ("ok", 1, (50, 100))


def test_a_pinned_baseline_catches_a_slow_decline(root):
    lost = [(1, 3), (1, 3, 5, 7), (1, 3, 5, 7, 9, 11)]
    assert [night(root, 2 + n, failing(*own)).status for n, own in enumerate(lost)] == ["ok"] * 3
    assert night(root, 4, failing(*lost[2]), baseline="2027-01-01").status == "regression"
    assert night(root, 5, failing(*lost[2])).baseline == "2027-01-01"
    assert night(root, 5, failing(*lost[2]), baseline="latest").baseline == "2027-01-03"
    with pytest.raises(UsageError, match="no finished night 2026"):
        night(root, 6, baseline="2026-12-31")


def test_a_night_with_many_unscored_prompts_is_named_so_and_is_no_baseline(root):
    class Refusing(Script):
        async def draw(self, text, seed, frame=None):
            if "take t1" in text:
                raise PromptError("No.")
            return await super().draw(text, seed)

    found = night(root, 2, Refusing(), values={"concurrency": 1})
    assert (found.status, found.gaps, overall(found)[1]) == (
        "unscored",
        ["too many unscored prompts: 11 of 20"],
        100,
    )
    done = cli("compare", root / "2027-01-01", root / "2027-01-02")
    assert (done.returncode, "too many unscored" in done.stdout, "Regression" in done.stdout) == (
        3,
        True,
        False,
    )
    assert (night(root, 3).baseline, night(root, 3).status) == ("2027-01-01", "ok")
    with pytest.raises(UsageError, match="cannot be the baseline"):
        night(root, 4, baseline="2027-01-02")


def test_another_judge_is_refused_before_any_work(root):
    with pytest.raises(UsageError, match=r"judge\.model"):
        night(root, 2, values={"judge__model": "other"})
    assert not (root / "2027-01-02").exists()


def test_the_history_has_every_night_and_shows_what_moved(root, tab):
    night(root, 2, Script(p_yes=lambda text, *_: 0.05))
    night(root, 3)
    table = pq.read_table(root / "history.parquet").to_pylist()
    trend = [
        (r["score"], r["alarm"])
        for r in table
        if (r["category"], r["side"]) == ("average", "original")
    ]
    assert trend == [(50, False), (0, True), (50, False)]
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto((root / "history.html").as_uri())
    expect(tab.locator(".trend")).to_have_count(2)
    expect(tab.locator("circle.alarm")).to_have_count(4)
    expect(tab.locator("article").first.locator("img")).to_have_count(8)
    assert (tab.requests, tab.trouble, tab.evaluate("document.documentElement.scrollWidth")) == (
        [tab.url],
        [],
        360,
    )
    shutil.rmtree(root / "2027-01-01")
    assert night(root, 4).status == "ok"
    assert pq.read_table(root / "history.parquet")["date"][0].as_py() == "2027-01-01"


def test_official_results_are_stored_and_raise_alarms_too(tmp_path):
    lines = [
        {
            "tag": "single_object",
            "include": [{"class": "lake", "count": 1}],
            "prompt": f"A calm lake {n}.",
        }
        for n in range(8)
    ]
    (path := tmp_path / "geneval.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for date, correct in (("2027-01-01", True), ("2027-01-02", False)):

        def run(date=date):
            return genpilot.run_night(
                path, tmp_path / "root", settings(), date=date, open_models=Script().open
            )

        assert run().status == "ok"
        verdicts = [
            {"filename": f"{row:05}/samples/{n}.png", "prompt": line["prompt"], "correct": correct}
            for row, line in enumerate(lines)
            for n in range(4)
        ]
        (results := tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, verdicts)))
        store_official(Folder(tmp_path / "root" / date), "geneval", *[str(results)] * 2)
        found = run()
    assert (found.status, found.regressions[0]) == ("regression", "average, by GenEval's evaluator")
    history = pq.read_table(tmp_path / "root/history.parquet").to_pylist()
    assert [
        r["score"] for r in history if (r["evaluator"], r["category"]) == ("geneval", "average")
    ] == [100, 100, 0, 0]
    assert not (tmp_path / "root/_standing/2027-01-02.json").exists()
    assert not official_marks(Folder(tmp_path / "root/2027-01-02"), "another evaluation")
    assert "by GenEval's evaluator" in cli("compare", *sorted(tmp_path.glob("root/2027*"))).stdout


def test_an_alert_can_tell_a_regression_from_a_dead_server_and_a_mistake(tmp_path, server, script):
    def nightly(day, *more):
        path = catalog(tmp_path, [text for text in prompts(12) if FAULT not in text])
        done = cli(
            "nightly",
            path,
            "--output",
            tmp_path / "root",
            f"--date=2027-01-0{day}",
            *on_server(server.url),
            *more,
        )
        return done.returncode, json.loads(done.stdout)["status"] if more else done.stdout

    assert nightly(1, "--json") == (0, "ok")
    script.p_yes = lambda *_: 0.05
    code, said = nightly(2)
    assert (code, "Regression in: average" in said) == (1, True)
    server.interfere = lambda _: error(401, "Wrong key.")
    assert nightly(3, "--json") == (4, "fault")
    assert nightly(3, "--json", "--set=search.round=1") == (2, "usage")


def test_a_later_night_has_a_pilot_only_if_the_playbook_no_longer_fits(tmp_path):
    root, mine = tmp_path / "nights", {"search__tactics": {"mine": {"instruction": "Say more."}}}
    days = [(4, {}), (6, {}), (8, mine), (10, mine), (20, mine)]
    for day, (count, values) in enumerate(days, 1):
        night(root, day, texts=prompts(count), values=values)
    piloted = [(root / f"2027-01-0{day}/search/_pilots").exists() for day in range(1, 6)]
    assert piloted == [True, False, True, False, True]
    assert "mine" in json.loads((root / "playbook.json").read_text())["effects"]
