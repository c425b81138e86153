import json

import pyarrow as pa
import pytest
from PIL import Image

import genpilot
from benchmarks.scripted import FAULT, FIX, Script, painted
from benchmarks.server import Server
from genpilot import JobError, UsageError
from genpilot.evaluation.compare import compare
from genpilot.evaluation.official import store_official
from genpilot.evaluation.questions import read_question_file
from genpilot.evaluation.records import BenchmarkQuestion
from genpilot.evaluation.scoring import rates
from genpilot.evaluation.statistics import figures
from genpilot.evaluation.tables import find_evaluation
from genpilot.export.images import export_images
from genpilot.io.storage import Folder
from genpilot.picture import Picture
from genpilot.ports import PromptError
from tests.support import FAULTY, GOOD, cli, prompts, rows, run, settings

HEADER = "item_id,text,proposition_id,dependency,category_broad,question_natural_language\n"
QUESTIONS = f"""{HEADER}007,{FAULTY},1,0,entity,Is the kite visible?
007,{FAULTY},2,1,attribute,Is the sky windy?
b,{GOOD},1,0,entity,Is the lake visible?
c,Some prompt that is not in the catalog,1,0,global,Is it?
"""
GENEVAL = [
    {"tag": "counting", "include": [{"class": "kite", "count": 2}], "exclude": [{"class": "kite", "count": 3}], "prompt": FAULTY},
    {"tag": "position", "include": [{"class": "lake", "count": 1}, {"class": "hut", "count": 1, "position": ["left of", 0]}], "prompt": GOOD},
    {"tag": "position", "include": [{"class": "owl", "count": 1, "color": "red"}], "prompt": "An old owl."},
]  # fmt: skip


def table(evaluation):
    return {
        f.category: (f.count, round(f.before, 2), round(f.after, 2)) for f in evaluation.figures
    }


def evaluate(folder, script=None, *arguments, **options):
    return genpilot.evaluate(
        folder / "out", *arguments, open_models=(script or Script()).open, **options
    )


def task(*questions):
    return [BenchmarkQuestion(text="?", category=c, parents=parents) for c, parents in questions]


def test_three_right_tiles_and_one_wrong_give_75_in_the_categories_too():
    right, wrong = [True, True], [False, False]
    for tiles in ([right] * 3 + [wrong], [wrong] + [right] * 3):
        found = rates("dpg", task(("entity", ()), ("attribute", (0,))), tiles)
        assert found == {"average": 0.75, "entity": 0.75, "attribute": 0.75}


def test_a_failed_parent_zeroes_the_average_in_one_pass_and_leaves_the_categories():
    # The second falls with the first and takes the fourth down. The third's parent, the fourth,
    # has not fallen yet when its turn comes.
    chain = task(("entity", ()), ("attribute", (0,)), ("relation", (3,)), ("relation", (1,)))
    found = rates("dpg", chain, [[False, True, True, True]])
    assert found == {"average": 0.25, "entity": 0, "attribute": 1, "relation": 1}


def test_odd_dependencies_are_no_parents(tmp_path):
    dependencies = ["1", "3", '"1, 2"', "99", "(unknown)", ""]
    lines = [f"x,a cat,{n},{d},entity,Is it {n}?\n" for n, d in enumerate(dependencies, start=1)]
    (tmp_path / "q.csv").write_text(HEADER + "".join(lines))
    (found,) = read_question_file(str(tmp_path / "q.csv"))
    assert [question.parents for question in found.questions] == [(), (2,), (0, 1), (), (), ()]


def test_the_interval_is_paired_and_categories_pool_their_questions():
    marks = [
        {
            "place": n,
            "category": category,
            "weight": weight,
            "before": n / 20,
            "after": n / 20 + 0.1,
        }
        for n in range(10)
        for category, weight in (("average", 1), ("entity", 1 + 9 * (n == 9)))
    ]
    average, entity = figures(pa.Table.from_pylist(marks), "dpg")
    assert (average.before, average.low, average.high) == pytest.approx((22.5, 10, 10))
    assert (entity.count, entity.before) == (19, pytest.approx(100 * (36 + 90) / 20 / 19))


def test_both_prompts_are_drawn_on_four_unseen_seeds_and_never_twice(tmp_path, script):
    run(tmp_path, [FAULTY, GOOD, FAULTY, ""])
    evaluation = evaluate(tmp_path, script)
    assert table(evaluation) == {"average": (2, 50, 100), "attribute": (2, 50, 100)}
    assert (len(script.drawn), len({seed for _, seed in script.drawn})) == (12, 8)
    assert not {seed for _, seed in script.drawn} & {
        r["seed"] for r in rows(tmp_path / "out", "scores")
    }
    assert "the search's own judge" in evaluation.notes[0]
    assert (evaluate(tmp_path, script), len(script.drawn)) == (evaluation, 12)
    assert "four seeds that the search never used" in (tmp_path / "out/report.html").read_text()


def test_another_judge_makes_another_evaluation(tmp_path):
    run(tmp_path, [FAULTY])
    own, other = evaluate(tmp_path), evaluate(tmp_path, None, (), {"judge.model": "other"})
    assert (own.own_judge, other.own_judge, other.judge) == (True, False, "other")
    with pytest.raises(UsageError, match=other.id):
        find_evaluation(Folder(tmp_path / "out"), None)


def test_a_judge_on_another_host_gets_its_own_key_and_not_the_agents(tmp_path, server, monkeypatch):
    monkeypatch.setenv("GENPILOT_AGENT_API_KEY", "for-the-agent")
    monkeypatch.setenv("GENPILOT_JUDGE_API_KEY", "for-the-judge")
    run(tmp_path, [GOOD], agent__base_url=server.url, generator__base_url=server.url)
    with Server(Script()).running() as other:
        genpilot.evaluate(tmp_path / "out", (), {"judge.base_url": other.url})
    assert other.keys == {"for-the-judge"}


def test_an_evaluation_resumes(tmp_path, script):
    class Dying(Script):
        async def draw(self, text, seed, frame=None):
            if len(self.drawn) >= 12:
                raise JobError("gone")
            return await super().draw(text, seed)

    run(tmp_path, prompts(4))
    with pytest.raises(JobError):
        evaluate(tmp_path, Dying(), (), {"concurrency": 1})
    assert table(evaluate(tmp_path, script))["average"] == (4, 50, 100)
    assert len(script.drawn) == 12


class Refusing(Script):
    async def draw(self, text, seed, frame=None):
        if "take t0" in text:
            raise PromptError("No.")
        return await super().draw(text, seed)


def test_failed_prompts_stay_in_the_denominator_and_block_an_export(tmp_path):
    run(tmp_path, prompts(4), Refusing())
    evaluation, out = evaluate(tmp_path), Folder(tmp_path / "out")
    assert (table(evaluation)["average"], evaluation.unscored) == ((4, 50, 75), 1)
    with pytest.raises(UsageError, match="1 prompts lack"):
        export_images(out, None, "dpg", str(tmp_path / "images"))
    assert not (tmp_path / "images").exists()
    assert export_images(out, None, "dpg", str(tmp_path / "images"), allow_incomplete=True) == (
        3,
        1,
    )
    run(tmp_path, prompts(4))
    assert table(evaluate(tmp_path))["average"] == (4, 50, 100)


def test_dpg_from_its_question_file_to_its_evaluators_folder(tmp_path, script):
    (questions := tmp_path / "q.csv").write_text(QUESTIONS)
    run(tmp_path, [FAULTY, GOOD, "A prompt without questions."], script)
    assert "windy?" not in str(script.requests)
    evaluation, out = evaluate(tmp_path, questions=questions), Folder(tmp_path / "out")
    assert table(evaluation) == {
        "average": (2, 50, 100),
        "entity": (2, 50, 100),
        "attribute": (1, 100, 100),
    }

    assert "1 of the catalog's 3 prompts have no questions" in evaluation.notes[2]
    for name, original in (("new", False), ("old", True)):
        with pytest.raises(UsageError, match="1 prompts lack"):
            export_images(out, None, "dpg", str(tmp_path / name), original)
        export_images(out, None, "dpg", str(tmp_path / name), original, allow_incomplete=True)
        assert sorted(path.name for path in (tmp_path / name).iterdir()) == ["007.png", "b.png"]
        grid = Image.open(tmp_path / name / "007.png")
        corners = [(x, y) for y in (0, 64) for x in (0, 64)]
        tiles = [painted(Picture.of(grid.crop((x, y, x + 64, y + 64)))) for x, y in corners]
        assert grid.size == (128, 128)
        assert ({FIX in text for text, _ in tiles}, len(set(tiles))) == ({not original}, 4)
    assert (
        FIX
        in json.loads((tmp_path / "new.rewrites.jsonl").read_text().splitlines()[0])[
            "optimized_prompt"
        ]
    )

    (results := tmp_path / "results.txt").write_text(
        "/a/007.png, 1.0, 0.5, 1.0, 0.5, 0.75\nModel: a\n"
    )
    official = store_official(out, "dpg", str(results), None)
    assert (official.figures[0].after, official.missing) == (37.5, 4)
    evaluate(tmp_path, questions=questions, hard_to=tmp_path / "hard.jsonl")
    assert json.loads((tmp_path / "hard.jsonl").read_text()) == {
        "id": "007",
        "prompt": FAULTY,
        "score": 0,
    }


@pytest.fixture
def geneval(tmp_path):
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, GENEVAL)))
    genpilot.run(tmp_path / "in.jsonl", tmp_path / "out", settings(), open_models=Script().open)
    return Folder(tmp_path / "out")


def test_geneval_from_its_metadata_to_its_evaluators_folder(tmp_path, geneval):
    def judge(text, seed, question):
        wrong = (
            FAULT in text and FIX not in text
        ) or "Is the hut to the left of the lake?" in question
        return 0.1 if wrong else 0.9

    evaluation = evaluate(tmp_path, Script(p_yes=judge))
    # The overall score is the mean of the tags, not of the prompts.
    assert table(evaluation) == {
        "average": (3, 25, 75),
        "position": (2, 50, 50),
        "counting": (1, 0, 100),
    }
    assert [figure.low is None for figure in evaluation.figures] == [False, False, True]
    assert "judge's estimate" in evaluation.notes[1]
    export_images(geneval, None, "geneval", str(tmp_path / "images"))
    files = {str(path.relative_to(tmp_path / "images")) for path in tmp_path.glob("images/**/*.*")}
    names = ["metadata.jsonl", *(f"samples/{n:05}.png" for n in range(4))]
    assert files == {f"{row:05}/{name}" for row in range(3) for name in names}
    assert [
        json.loads(p.read_text()) for p in sorted(tmp_path.glob("images/*/metadata.jsonl"))
    ] == GENEVAL


def test_the_official_results_are_read_and_a_missing_folder_counts_as_wrong(tmp_path, geneval):
    lines = [
        {
            "filename": f"/x/{row:05}/samples/{n:05}.png",
            "prompt": GENEVAL[row]["prompt"],
            "correct": n < 3,
        }
        for row in (0, 1)
        for n in range(4)
    ]
    (results := tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, lines)))
    official = store_official(geneval, "geneval", str(results), None)
    assert {f.category: f.after for f in official.figures} == {
        "average": 56.25,
        "position": 37.5,
        "counting": 75,
    }
    assert official.missing == 4
    results.write_text(json.dumps(lines[0] | {"prompt": "another"}))
    with pytest.raises(UsageError, match="another catalog"):
        store_official(geneval, "geneval", str(results), None)


def test_a_comparison_tells_a_regression_from_noise(tmp_path):
    def night(name, unfixed, texts, **values):
        (tmp_path / name).mkdir()
        script = Script()
        script.propose = lambda piece, random, usual=script.propose: (
            piece if unfixed(piece) else usual(piece, random)
        )
        run(tmp_path / name, texts, script, **values)
        evaluate(tmp_path / name)
        return tmp_path / name / "out"

    texts = prompts(16)
    base = night("base", lambda piece: False, texts)
    noisy = night("noisy", lambda piece: "t0." in piece, texts[14::-1])
    broken = night("broken", lambda piece: True, texts, search__rounds=1)
    mild = compare(Folder(base), Folder(noisy), None, None)
    assert (mild.regressions, mild.only_in_a, mild.differences) == ([], 1, [])
    assert [(change.prompt, change.score_b) for change in mild.prompts] == [(texts[0], 0)]
    done = cli("compare", base, broken, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["regressions"][0]) == (1, "average")
    assert report["differences"] == ["search.rounds: 4 -> 1"]
    assert "No regression" in cli("compare", broken, base, check=True).stdout
