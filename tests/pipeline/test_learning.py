"""What the prompts of a catalog share: the playbook, the budget and the audit."""

import json
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

from benchmarks.scripted import FIX, Script, field_of
from benchmarks.simulated import simulate
from benchmarks.world import Laws, Truth
from genpilot import JobError, UsageError
from genpilot.analytics.tactics import tactics_table
from genpilot.configs.playbook import Effect, Playbook
from genpilot.configs.settings import SEATS
from genpilot.io.storage import Folder
from genpilot.pipeline import conclude as concluding
from genpilot.ports import Models
from genpilot.search.playbook.start import starting_playbook
from genpilot.search.seeds import RANGE
from genpilot.transforms import runtime
from tests.support import (
    FAULTY,
    GOOD,
    assert_consistent,
    cli,
    prompts,
    requests_of,
    rows,
    run,
    settings,
)

TEXTS = [f"{FAULTY[:-1]}, take t{n}." for n in range(128)]
IN_TURN = {"concurrency": 4, "shard_size": 32}


class OneCure(Script):
    """Only the tactic `caption` repairs a prompt."""

    def say(self, request, turn, random):
        if request.role != "refine":
            return super().say(request, turn, random)
        word = FIX if "Tactic, caption:" in turn else "softly"
        return {"text": f"{field_of(turn, 'Text')[:-1]}, {word} {'o' * random.randint(1, 99)}."}


@pytest.fixture(scope="module", autouse=True)
def fits_keep_up():
    """With instant models, how far a fit on its own thread lags would depend on the machine."""
    with patch.object(runtime, "THREADS", 1):
        yield


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("learned"), OneCure()
    return folder / "out", script, run(folder, TEXTS, script, **IN_TURN)


def test_the_tactic_that_works_is_found_and_then_chosen(learned):
    out, script, _ = learned
    table = pq.read_table(out / "stats/playbook.parquet").to_pylist()
    assert [row["tactic"] for row in table if row["verdict"] == "helps"] == ["caption"]
    assert all(row["low"] < row["effect"] < row["high"] for row in table)
    late = requests_of(script, "refine")[-30:]
    drafts = sum(request.samples for request in late if "Tactic, caption:" in request.turns[-1])
    assert drafts > 0.7 * sum(request.samples for request in late)
    assert "1 of 5 tactics are shown to help" in (out / "report.html").read_text()


def test_the_refiner_is_shown_real_repairs(learned):
    first, *_, last = (request.turns[-1] for request in requests_of(learned[1], "refine"))
    assert ["On another prompt" in turn for turn in (first, last)] == [False, True]
    assert FIX in last.partition("On another prompt")[2].splitlines()[0]


def test_each_row_names_the_stored_playbook_that_it_began_with(learned):
    versions = {row["playbook"] for row in rows(learned[0], "results")}
    assert len(versions) > 2
    assert versions <= {path.stem for path in learned[0].glob("_playbooks/*.json")}


def test_the_audit_is_the_headline_and_keeps_to_its_share(learned):
    out, script, summary = learned
    audited = [seed for _, seed in script.drawn if seed >= 3 * RANGE]
    assert 40 <= len(audited) == 2 * summary.audit.pairs <= len(script.drawn) / 20
    assert summary.audit.gain.mean == pytest.approx(summary.rows["improved"] / len(TEXTS))
    assert "Audited gain: +" in cli("status", out).stdout
    assert "seeds that decided nothing" in (out / "report.html").read_text()
    assert_consistent(out, TEXTS)


def test_another_judge_audits_if_one_is_set(tmp_path):
    class Doubted(OneCure):
        def models(self):
            return Models(self, dict.fromkeys(SEATS, self) | {"auditor": auditor})

    auditor = Script(p_yes=lambda *_: 0.1)
    summary = run(tmp_path, TEXTS, Doubted(), auditor__model="another", **IN_TURN)
    assert summary.rows["improved"] > 80
    assert (summary.audit.gain.mean, len(auditor.requests)) == (0, 2 * summary.audit.pairs)


def test_a_small_run_says_that_it_has_no_audit(tmp_path):
    audit = run(tmp_path, [FAULTY, GOOD]).audit
    assert (audit.gain, "too small for an audit" in audit.note) == (None, True)


def test_a_pinned_playbook_gives_the_same_run_in_any_order(learned, tmp_path):
    pinned, found = {"search__playbook": str(learned[0] / "playbook.json")}, []
    for name, layout in (("a", {"concurrency": 1, "shard_size": 3}), ("b", {})):
        (tmp_path / name).mkdir()
        run(tmp_path / name, TEXTS[:12], OneCure(), audit=False, **pinned, **layout)
        results = rows(tmp_path / name / "out", "results")
        found.append({(r["optimized_prompt"], r["p_better"], r["images"]) for r in results})
        assert len({row["playbook"] for row in results}) == 1
    assert found[0] == found[1]


@pytest.mark.parametrize("content", [None, "{", '{"kinds": {}}'])
def test_a_file_that_is_no_playbook_is_refused(tmp_path, content):
    if content:
        (tmp_path / "book.json").write_text(content)
    with pytest.raises(UsageError, match=r"book\.json is none"):
        settings(search__playbook=str(tmp_path / "book.json"))


@pytest.mark.parametrize(("learning", "shown"), [(True, True), (False, False)])
def test_it_is_carried_by_from_unless_it_is_off(learned, tmp_path, learning, shown):
    script, texts = OneCure(), [text.replace("kite", "hawk") for text in TEXTS[:20]]
    run(tmp_path, texts, script, start_from=learned[0], search__playbook=learning, **IN_TURN)
    assert {"On another prompt" in r.turns[-1] for r in requests_of(script, "refine")} == {shown}


def test_after_a_kill_a_prompt_keeps_its_playbook_and_the_dial_holds(tmp_path):
    class Dying(OneCure):
        async def draw(self, text, seed, frame=None):
            if len(set(dict(self.drawn)) & set(TEXTS)) > 20 and text not in TEXTS:
                raise JobError("Gone.")
            return await super().draw(text, seed)

    texts, out, dial = TEXTS[:40], tmp_path / "out", {"search__mean_images": 6}
    with pytest.raises(JobError):
        run(tmp_path, texts, Dying(), concurrency=4, shard_size=10, **dial)
    begun = {p.parts[-2]: json.loads(p.read_text()) for p in out.glob("_journal/*/*/state.json")}
    assert len({state["playbook"] for state in begun.values()}) > 1
    assert any(not state["result"] for state in begun.values())
    run(tmp_path, texts, OneCure(), **dial)
    results = {row["key"]: row for row in rows(out, "results")}
    assert all(results[key]["playbook"] == state["playbook"] for key, state in begun.items())
    assert 5 < sum(row["images"] for row in results.values()) / len(texts) <= 6.6


def test_early_shards_are_a_fair_sample_of_a_sorted_catalog(learned):
    first = pq.read_table(min(learned[0].glob("_shards/*.parquet")))["prompt"].to_pylist()
    assert 8 <= len(set(first) & set(TEXTS[64:])) <= 24


@pytest.mark.parametrize(
    ("world", "least", "most"), [("helpful", 0.03, 19.8), ("harmful", -0.01, 16)]
)
def test_in_a_simulated_world_it_gains_what_there_is_to_gain(tmp_path, world, least, most):
    found = simulate(Truth(Laws.read(world), 0, 100), settings(), tmp_path)
    assert found["gain"] > least
    assert (found["images"] <= most, found["harmed"] <= 0.05) == (True, True)


def test_one_lucky_interval_among_dozens_is_no_verdict(tmp_path):
    start = starting_playbook(settings().search)
    effects = {f"idle {n}": Effect(mean=0, error=0.2, tries=9) for n in range(30)}
    effects |= {
        name: Effect(mean=mean, error=0.2, tries=9) for name, mean in (("lucky", 0.45), ("good", 1))
    }
    kinds = start.kinds | {"count": start.kinds["count"].model_copy(update={"effects": effects})}
    (tmp_path / "playbook.json").write_text(Playbook(kinds=kinds).model_dump_json())
    good, lucky = tactics_table(Folder(tmp_path)).to_pylist()[:2]
    assert (good["verdict"], lucky["verdict"], lucky["low"] > 0) == ("helps", "unclear", True)


def test_the_last_fit_stands_until_a_shard_comes_or_its_file_changes(tmp_path, monkeypatch):
    run(tmp_path, prompts(4), limit=2)
    path, folder = tmp_path / "out/playbook.json", Folder(tmp_path / "out")
    first = path.read_text()
    with monkeypatch.context() as patch:
        patch.delattr(concluding, "fit")
        concluding.conclude(folder)
    path.write_text("{}")
    concluding.conclude(folder)
    assert path.read_text() == first
    run(tmp_path, prompts(4))
    assert path.read_text() != first
