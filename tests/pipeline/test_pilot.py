"""What the prompts of a catalog share: the pilot and its playbook, the budget and the audit."""

import json
from collections import Counter
from random import Random

import pyarrow.parquet as pq
import pytest

import genpilot
from benchmarks.scripted import FIX, Script, field_of
from benchmarks.simulated import simulate
from benchmarks.world import Laws, World, truth_of
from genpilot import JobError, UsageError
from genpilot.agents.roles import INSTRUCTIONS
from genpilot.analytics.audit import Audit, Figure
from genpilot.configs.budget import Budget
from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import SEATS
from genpilot.ports import Models
from genpilot.records import SearchState, Trial
from genpilot.search.pilot.findings import comparisons_of
from genpilot.search.seeds import RANGE
from tests.support import (
    FAULTY,
    GOOD,
    assert_consistent,
    catalog,
    changed,
    cli,
    prompts,
    requests_of,
    rows,
    run,
    search,
    settings,
)

TEXTS = [f"{FAULTY[:-1]}, take t{n}." for n in range(128)]


class OneCure(Script):
    """Only the tactic `caption` repairs a prompt, or only the `instruction` if one is named."""

    instruction = None

    def say(self, request, turn, random):
        if request.role not in ("rewrite", "refine"):
            return super().say(request, turn, random)
        cure = INSTRUCTIONS[self.instruction].text if self.instruction else "Tactic, caption:"
        word = FIX if cure in turn else "softly"
        return {"text": f"{field_of(turn, 'Text')[:-1]}, {word} {'o' * random.randint(1, 99)}."}


class LayoutCures(OneCure):
    instruction = "full layout"


def playbook_of(out):
    return Playbook.model_validate_json((out / "playbook.json").read_bytes())


def helping(out):
    table = pq.read_table(out / "stats/playbook.parquet").to_pylist()
    assert all(row["low"] <= row["effect"] <= row["high"] for row in table)
    return {(row["stage"], row["tactic"]) for row in table if row["verdict"] == "helps"}


@pytest.fixture(scope="module")
def repaired(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("repaired"), OneCure()
    return folder / "out", script, run(folder, TEXTS, script, shard_size=32)


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("raced"), LayoutCures()
    return folder / "out", script, run(folder, prompts(48), script)


def test_the_weaker_half_of_the_instructions_is_dropped_at_each_step(raced):
    out, _, summary = raced
    playbook = playbook_of(out)
    tried = {
        own.arm: own.prompts
        for own in playbook.comparisons
        if own.arm in INSTRUCTIONS and not own.kind
    }
    assert (playbook.instruction, tried["full layout"]) == ("full layout", 48)
    assert sorted(tried.values()) == [16, 16, 32, 48]
    assert playbook.instruction_text == INSTRUCTIONS["full layout"].text
    assert helping(out) == {("instruction", "full layout")}
    assert (changed(summary), summary.rows["already_good"]) == (24, 24)


def test_faults_that_the_instruction_fixed_are_in_the_statistics(raced):
    out, script, _ = raced
    assert not requests_of(script, "refine")
    (row,) = pq.read_table(out / "stats/error_patterns.parquet").to_pylist()
    assert (row["pattern"], row["errors"], row["share_fixed"]) == ("omission", 24, 1)


def test_the_tactic_that_works_is_found_and_then_chosen(repaired):
    out, script, summary = repaired
    assert helping(out) == {("tactic", "caption")}
    late = [request.turns[-1] for request in requests_of(script, "refine")[-30:]]
    assert all("Tactic, caption:" in turn for turn in late)
    assert FIX in late[-1].partition("On another prompt")[2].splitlines()[0]
    assert "Attribute: 1 of 5 shown to help" in (out / "report.html").read_text()
    assert changed(summary) == len(TEXTS)
    assert_consistent(out, TEXTS)


def test_a_tactic_is_compared_with_a_new_image_so_luck_is_no_effect(tmp_path):
    coin = Script(p_yes=lambda text, seed, _: (0.03, 0.97)[hash((len(text), seed)) % 7 % 2])
    run(tmp_path, TEXTS, coin)
    tactics = [own for own in playbook_of(tmp_path / "out").comparisons if own.stage == "tactic"]
    assert sum(own.prompts for own in tactics if not own.kind) > 40
    assert helping(tmp_path / "out") == set()


def test_one_lucky_interval_among_many_is_no_verdict():
    def state(number):
        lead = {"good": number < 20, "lucky": number < 7}
        found = {arm: float(lead.get(arm, 0)) for arm in (*lead, *"abcdefghijklmnop")}
        trials = [
            Trial(stage="tactic", arm=a, candidate=1, differences={0: d}) for a, d in found.items()
        ]
        return SearchState(prompt="", questions=[{"text": "?"}], trials=trials)

    good, lucky = comparisons_of(list(map(state, range(30))))[:2]
    assert (good.verdict, lucky.verdict, lucky.low > 0) == ("helps", "unclear", True)


def test_the_verdict_opens_the_summary_and_the_report(repaired):
    out, script, summary = repaired
    audit, said = summary.audit, cli("status", out).stdout
    assert (audit.originals.mean, audit.free.mean, audit.ours.mean) == pytest.approx((0, 0, 1))
    assert (
        audit.verdict
        == "GenPilot's prompts beat your originals. One free rewrite would have done worse."
    )
    assert said.startswith(audit.verdict)
    assert f"{len(script.drawn) / len(TEXTS):.1f} images and" in said
    page = (out / "report.html").read_text()
    assert page.index("beat your originals") < page.index('id="statuses"')
    assert sum(seed >= 3 * RANGE for _, seed in script.drawn) == 3 * audit.pairs > 200


@pytest.mark.parametrize("presets", [(), ("paper",), ("rewrite-once",), ("best-of-n",)])
def test_a_run_of_one_prompt_has_a_verdict(tmp_path, presets):
    audit = run(tmp_path, [FAULTY], None, *presets).audit
    assert audit.verdict
    assert all(own.low < own.high for own in (audit.originals, audit.free, audit.ours))


def test_it_says_so_if_the_free_rewrite_is_as_good(tmp_path):
    always = Script(propose=lambda text, _: f"{text[:-1]}, {FIX}.")
    audit = run(tmp_path, prompts(12), always).audit
    assert audit.verdict.endswith("One free rewrite is as good, as far as the audit can tell.")
    assert (audit.gain.mean, audit.lead.mean) == (pytest.approx(0.5), 0)


def test_a_free_rewrite_that_is_far_ahead_is_not_called_as_good():
    audit = Audit(2, 1, 12, 0, gain=Figure(0, -1, 1), lead=Figure(-0.5, -1, 1))
    assert "One free rewrite scored higher" in audit.verdict


def test_another_judge_audits_if_one_is_set(tmp_path):
    class Doubted(OneCure):
        def models(self):
            return Models(self, dict.fromkeys(SEATS, self) | {"auditor": auditor})

    auditor = Script(p_yes=lambda *_: 0.1)
    summary = run(tmp_path, TEXTS[:10], Doubted(), auditor__model="another")
    assert (changed(summary), summary.audit.gain.mean, len(auditor.requests)) == (10, 0, 10 * 3 * 2)


def outcome(out):
    columns = "prompt", "optimized_prompt", "status", "p_better", "images", "reason", "audit"
    return sorted(json.dumps([row[name] for name in columns]) for row in rows(out, "results"))


@pytest.fixture(scope="module")
def world():
    """With `small_pilot`, most of its prompts lie outside the pilot."""
    truth = truth_of(Laws.read("helpful"), 0, 70)
    return truth, list(map(truth.prompt, range(70)))


@pytest.fixture
def small_pilot(monkeypatch):
    monkeypatch.setattr("genpilot.configs.budget.pilot_size", lambda prompts: min(prompts, 24))
    monkeypatch.setattr("genpilot.search.pilot.freeze.IMAGINED", 150)


def test_the_same_seed_gives_the_same_catalog_at_any_concurrency_and_after_kills(
    tmp_path, world, small_pilot
):
    truth, texts = world

    class Dying(World):
        left = 0

        async def draw(self, text, seed, frame=None):
            self.left -= 1
            if self.left < 0:
                raise JobError("Gone.")
            return await super().draw(text, seed)

    for name in "abc":
        (tmp_path / name).mkdir()
    budget = {"search__mean_images": 8}
    run(tmp_path / "a", texts, World(truth), **budget)
    run(tmp_path / "b", texts, World(truth), concurrency=1, shard_size=5, **budget)
    for images in (15, 40, 40, 150):
        (dying := Dying(truth)).left = images
        with pytest.raises(JobError):
            run(tmp_path / "c", texts, dying, concurrency=7, shard_size=9, **budget)
    summary = run(tmp_path / "c", texts, World(truth), **budget)
    assert outcome(tmp_path / "a/out") == outcome(tmp_path / "b/out") == outcome(tmp_path / "c/out")
    assert 4 < summary.spent.cost.images / len(texts) <= 8.8
    assert playbook_of(tmp_path / "c/out").expected_images


@pytest.mark.parametrize(
    ("count", "budget"), [(1, 3), (2, 4), (9, 3), (30, 5), (30, 12), (9, None)]
)
def test_a_small_catalog_never_passes_its_budget(tmp_path, count, budget):
    hard = Script(
        p_yes=lambda text, seed, _: (0.03, 0.97)[hash((len(text), seed)) % 5 == 0], questions=3
    )
    summary = run(tmp_path, TEXTS[:count], hard, search__mean_images=budget)
    assert 2 * count <= len(hard.drawn) == summary.spent.cost.images <= count * (budget or 24)


@pytest.mark.parametrize(
    ("count", "images"), [(1, 24), (62, 1_488), (200, 2_600), (10**6, 8_001_000)]
)
def test_the_default_budget(count, images):
    budget = Budget.of(settings(), count)
    assert budget.images == images
    assert 0 < budget.raced <= budget.sampled <= min(count, 1_000)
    assert sum(map(budget.audits, range(count))) == budget.audited > 0


@pytest.mark.parametrize(("budget", "first", "piloted"), [(10, 8, 60), (6, 4, 20), (8, 4, 20)])
def test_a_budget_holds_however_often_the_original_is_drawn_first(
    tmp_path, monkeypatch, budget, first, piloted
):
    monkeypatch.setattr("genpilot.configs.budget.pilot_size", lambda _: piloted)
    noisy = Script(p_yes=lambda text, seed, _: (0.05, 0.95)[Random(f"{text}{seed}").random() < 0.3])
    values = {"mean_images": budget, "diagnosis_images": first, "seeds": first}
    run(tmp_path, TEXTS[:60], noisy, search=values)
    assert len(noisy.drawn) <= 60 * budget * (1 if piloted == 60 else 1.1)


def test_the_audit_never_takes_the_images_of_the_only_rewrite(tmp_path):
    script = Script(propose=lambda text, _: f"{text[:-1]}, {FIX}.")
    assert changed(run(tmp_path, [FAULTY], script, search__mean_images=3)) == 1


@pytest.mark.parametrize(("count", "seeds"), [(1, 2), (39, 2), (40, 1), (2_000, 1)])
def test_a_small_catalog_is_audited_on_more_seeds(count, seeds):
    assert Budget.of(settings(), count).audit_seeds == seeds


def test_no_instruction_is_credited_if_the_users_template_sends_none(tmp_path):
    (template := tmp_path / "mine.jinja").write_text("Improve it.\nText: {{ prompt | quote }}")
    run(tmp_path, TEXTS[:12], Script(), roles__rewrite__template=template)
    playbook = playbook_of(tmp_path / "out")
    assert (playbook.instruction, playbook.instruction_text) == ("own template", None)
    assert not {comparison.arm for comparison in playbook.comparisons} & set(INSTRUCTIONS)


def test_no_prompt_passes_its_cap_with_the_pilot_and_the_audit_counted(tmp_path):
    run(tmp_path, TEXTS[:12], Script(p_yes=lambda *_: 0.1), search__max_images=7)
    assert max(row["images"] for row in rows(tmp_path / "out", "results")) <= 7


def test_easy_rows_at_the_top_do_not_spoil_the_hard_ones_below(tmp_path):
    texts = [f"{GOOD[:-1]}, take t{n}." for n in range(100)] + TEXTS[:60]
    run(tmp_path, texts, limit=100)
    summary = run(tmp_path, texts)
    assert (changed(summary), summary.rows["already_good"]) == (60, 100)


def test_a_few_hard_rows_among_many_easy_ones_are_repaired(tmp_path):
    texts = [f"{GOOD[:-1]}, take t{n}." for n in range(100)] + TEXTS[:3]
    assert changed(run(tmp_path, texts)) == 3


def test_a_few_new_rows_keep_to_the_instruction_that_won(raced, tmp_path):
    script = LayoutCures()
    summary = run(tmp_path, TEXTS[100:104], script, start_from=raced[0])
    asked = Counter(request.turns[-1].splitlines()[0] for request in requests_of(script, "rewrite"))
    assert changed(summary) == asked[INSTRUCTIONS["full layout"].text] == 4
    assert INSTRUCTIONS["minimal edit"].text not in asked


@pytest.mark.parametrize(
    ("change", "carried"),
    [
        ({}, True),
        ({"search__rounds": 2}, True),
        ({"generator__model": "another"}, False),
        ({"search__tactics": {"caption": {"instruction": "Say it another way."}}}, False),
        ({"search__instructions": {"full layout": "Say it another way."}}, False),
        ({"roles__refine__temperature": 0.5}, False),
    ],
)
def test_from_carries_effects_only_if_what_they_measured_is_unchanged(
    repaired, tmp_path, change, carried
):
    run(tmp_path, [GOOD], start_from=repaired[0], **change)
    brought = Playbook.model_validate_json((tmp_path / "out/_earlier/playbook").read_bytes())
    assert (bool(brought.effects), bool(brought.comparisons), bool(brought.repairs)) == (
        carried,
        carried,
        True,
    )


def test_a_pinned_playbook_takes_the_place_of_the_pilot(repaired, tmp_path):
    script = OneCure()
    summary = run(tmp_path, TEXTS[:12], script, search__playbook=str(repaired[0] / "playbook.json"))
    assert (changed(summary), (tmp_path / "out/_pilots").exists()) == (12, False)
    assert all("Tactic, caption:" in r.turns[-1] for r in requests_of(script, "refine"))
    assert playbook_of(tmp_path / "out") == playbook_of(repaired[0])


def test_without_a_playbook_there_is_no_pilot(tmp_path):
    summary = run(tmp_path, prompts(6), search__playbook=False)
    assert (changed(summary), list(tmp_path.glob("out/*p[il][la]*"))) == (
        3,
        [tmp_path / "out/_plans"],
    )


@pytest.mark.parametrize("content", [None, "{", '{"parameters": {"spread": -1}}', '{"rows": []}'])
def test_a_file_that_is_no_playbook_is_refused(tmp_path, content):
    if content:
        (tmp_path / "book.json").write_text(content)
    with pytest.raises(UsageError, match=r"book\.json is none"):
        settings(search__playbook=str(tmp_path / "book.json"))


def test_a_users_instruction_races_and_is_what_one_prompt_alone_gets():
    script = Script()
    state = search(FAULTY, script, search__instructions={"mine": "Say it my way."})
    assert state.candidates[1].tactic == "mine"
    assert requests_of(script, "rewrite")[0].turns[-1].startswith("Say it my way.\n")


def test_a_sample_is_random_grows_with_its_size_and_follows_the_seed(tmp_path):
    def sampled(name, count, **values):
        (tmp_path / name).mkdir(exist_ok=True)
        summary = run(
            tmp_path / name, TEXTS, sample=count, search__playbook=False, audit=False, **values
        )
        assert (summary.remaining, summary.rows["pending"]) == (0, len(TEXTS) - count)
        return {row["prompt"] for row in rows(tmp_path / name / "out", "results")}

    few, more, other = sampled("a", 8), sampled("a", 32), sampled("b", 8, seed=1)
    assert (few < more, few == other) == (True, False)
    assert 8 <= len(more & set(TEXTS[64:])) <= 24


def test_a_limit_and_a_sample_are_not_taken_together(tmp_path):
    with pytest.raises(UsageError, match="Give only one"):
        genpilot.run(catalog(tmp_path, [GOOD]), tmp_path / "out", settings(), limit=1, sample=1)


@pytest.mark.parametrize(("name", "least"), [("stubborn", 0.17), ("harmful", -0.01)])
def test_in_a_simulated_world_it_gains_what_there_is_to_gain(tmp_path, name, least):
    found = simulate(truth_of(Laws.read(name), 0, 60), settings(), tmp_path)
    assert found["gain"] > max(least, found["free"])
    assert (found["images"] <= 24, found["harmed"] <= 0.05) == (True, True)
    assert found["audit"][1] <= found["judged"] <= found["audit"][2]
