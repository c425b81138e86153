import asyncio
import json

import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import FIX, Script
from genpilot import JobError, UsageError, load_settings
from genpilot.configs.rewriter import MARK, NAMING, Trained
from genpilot.io.storage import Folder
from genpilot.review.app import create_app
from genpilot.review.desk import Desk
from tests.support import (
    FAULTY,
    GOOD,
    TWO_FAULTS,
    catalog,
    cli,
    prompts,
    requests_of,
    returned,
    rows,
    run,
    search,
    settings,
)

TRAINED = {"rewriter__model": "trained"}


def rewrite(folder, texts, script=None, start_from=None, columns=None, **values):
    path = catalog(folder, texts, **columns or {})
    return genpilot.rewrite(
        path,
        folder / "text",
        settings(**values),
        start_from=start_from,
        open_models=(script or Script()).open,
    )


def test_it_draws_nothing_and_a_text_that_fails_the_exact_checks_keeps_its_original(tmp_path):
    script = Script(propose=lambda text, _: f"{text.replace('ohwx', 'kite')[:-1]}, {FIX}.")
    texts = [FAULTY, "A tricky ohwx flies.", "", "x" * 9_000]
    summary = rewrite(tmp_path, texts, script, columns={"keep": ["ohwx"] * 4})
    assert summary.rows == {"rewritten": 1, "no_gain": 1, "failed": 1, "empty": 1}
    assert pq.read_table(tmp_path / "text/catalog.parquet")["optimized_prompt"].to_pylist() == [
        f"{FAULTY[:-1]}, {FIX}.",
        *texts[1:],
    ]
    assert (script.drawn, [request.role for request in script.requests]) == ([], ["rewrite"] * 3)
    assert "ohwx must stay" in script.requests[-1].turns[-1]
    assert "refused (term: ohwx must stay)" in (tmp_path / "text/report.html").read_text()


def test_it_resumes_by_shard_and_never_joins_a_search(tmp_path, script):
    class Dying(Script):
        async def complete(self, request):
            if len(list(tmp_path.glob("text/results/*"))) == 2:
                raise JobError("gone")
            await asyncio.sleep(0.02)
            return self.reply(request)

    with pytest.raises(JobError):
        rewrite(tmp_path, prompts(40), Dying(), shard_size=5, concurrency=1)
    assert rewrite(tmp_path, prompts(40), script).rows == {"rewritten": 40}
    assert (len(script.requests), len(rows(tmp_path / "text", "results"))) == (30, 40)
    with pytest.raises(UsageError, match="holds a rewrite"):
        genpilot.run(
            catalog(tmp_path, [GOOD]), tmp_path / "text", settings(), open_models=script.open
        )


def test_the_agent_is_told_what_a_playbook_has_shown_to_help(tmp_path, script):
    run(
        tmp_path,
        prompts(40),
        Script(propose=lambda text, random: f"{text[:-1]}, {FIX} {'o' * random.randint(1, 9)}."),
    )
    playbook = json.loads((path := tmp_path / "out/playbook.json").read_text())
    repair = {
        "question": "?",
        "tactic": "arrange",
        "before": "2 cats",
        "after": "two cats",
        "gain": 1,
    }
    playbook["repairs"]["count"] = [repair]
    helps = {"stage": "tactic", "arm": "arrange", "kind": "attribute", "verdict": "helps"}
    playbook["comparisons"].append(playbook["comparisons"][0] | helps)
    path.write_text(json.dumps(playbook))
    rewrite(tmp_path, [TWO_FAULTS], script, start_from=tmp_path / "out")
    (turn,) = script.requests[0].turns
    assert ("- For attribute: " in turn, 'got it right with "two cats"' in turn) == (True, True)


def test_the_commands_rewrite_evaluate_a_sample_export_and_review(tmp_path, server):
    out, path = tmp_path / "text", catalog(tmp_path, prompts(30))
    flags = ["--output", out, f"--set=agent.base_url={server.url}", "--set=rewriter.model=trained"]
    cli("rewrite", path, *flags, "--limit=10", check=True)  # The default generator needs a GPU.
    assert "Images: 0" in cli("rewrite", path, *flags, "--dry-run", check=True).stdout
    assert "30 rows: 15 rewritten, 15 no_gain" in cli("rewrite", path, *flags, check=True).stdout
    done = cli(
        "evaluate",
        out,
        "--sample=12",
        "--json",
        f"--set=generator.base_url={server.url}",
        check=True,
    )
    found = json.loads(done.stdout)
    assert (
        found["prompts"],
        found["figures"][0]["after"],
        found["figures"][0]["before"] < 100,
    ) == (12, 100, True)
    assert "on four seeds" in (out / "report.html").read_text()
    cli(
        "export",
        out,
        "--format=csv",
        "--to",
        tmp_path / "a.csv",
        "--with=reason,faults,evaluation",
        check=True,
    )
    client = create_app(Desk(Folder(out), "/s/")).test_client()
    assert [client.get(path).status_code for path in ("/s/", "/s/row/1")] == [200, 200]
    assert (
        client.post(
            "/s/decide", json={"key": rows(out, "results")[0]["key"], "action": "accept"}
        ).status_code
        == 200
    )


def test_the_search_tries_the_rewriter_first_and_goes_on_only_where_it_fails(script):
    state = search(FAULTY, script, **TRAINED)
    assert (returned(state), state.best.proposer, requests_of(script, "refine")) == (
        f"{FAULTY[:-1]}, {FIX}.",
        "trained rewriter",
        [],
    )
    state = search(f"{FAULTY} {GOOD}", **TRAINED)  # It mends the wrong sentence.
    assert (state.result.status, state.best.proposer, state.candidates[1].proposer) == (
        "improved",
        "refiner",
        "trained rewriter",
    )


def test_a_trained_folder_beside_a_remote_agent_needs_one_setting(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    values = {"refiner.model": str(tmp_path), "generator.model": "b"}
    assert load_settings(["gemini"], values).refiner.loaded_here
    (tmp_path / MARK).write_text(
        Trained(instruction=NAMING, generators=("a", "b")).model_dump_json()
    )
    chosen = load_settings(["gemini"], values)
    assert (chosen.refiner, chosen.rewriter.loaded_here, chosen.rewriter.engine != "endpoint") == (
        None,
        True,
        True,
    )
    assert "the image model b follows" in chosen.rewriter.instruction
    with pytest.raises(UsageError, match="trained for a and b"):
        load_settings(["gemini"], values | {"generator.model": "c"})
