import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import genpilot
from benchmarks.scripted import Script
from genpilot.report import gallery, page
from genpilot.report.cards import Method
from genpilot.report.diff import gist, word_diff
from tests.support import FAULTY, GOOD, HOSTILE, TWO_FAULTS, prompts, rows, run


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    run(folder, [FAULTY, GOOD, TWO_FAULTS, HOSTILE, "<b>" * 3_000])
    return folder


@pytest.fixture
def browser_page(reported, tab):
    return opened(tab, reported)


def opened(tab, folder):
    tab.goto((folder / "out/report.html").as_uri())
    return tab


def test_the_page_loads_nothing_and_text_stays_text(browser_page):
    assert (browser_page.requests, browser_page.trouble) == ([browser_page.url], [])
    assert browser_page.title() == "GenPilot: out"
    expect(browser_page.locator("script")).to_have_count(1)
    expect(browser_page.locator(".original .text", has_text=HOSTILE[:-1])).to_have_count(1)
    assert browser_page.evaluate(
        "[...document.images].every(image => image.src.startsWith('data:'))"
    )


def test_the_headline_has_statuses_gain_and_cost(browser_page):
    expect(browser_page.locator("#statuses")).to_contain_text(
        re.compile(r"3 of 5 changed.*3 improved.*1 failed", re.S)
    )
    expect(browser_page.locator("#verdict")).to_contain_text("free rewrite")
    expect(browser_page.locator("#patterns")).to_contain_text("omission")


def test_the_gallery_filters_and_searches(browser_page):
    shown = browser_page.locator("article:visible")
    expect(shown).to_have_count(4)
    browser_page.select_option("[name=status]", "already_good")
    expect(shown).to_have_count(1)
    browser_page.select_option("[name=status]", "")
    browser_page.select_option("[name=pattern]", "omission")
    expect(shown).to_have_count(3)
    browser_page.fill("[name=search]", "HORSE")
    expect(shown).to_have_count(1)
    expect(shown.locator("figcaption")).to_have_text(["Before", "After"])
    expect(shown.locator(".fixed")).to_have_count(2)
    shown.locator("summary").click()
    expect(shown.locator("svg")).to_be_visible()
    expect(shown).to_contain_text("Memory: Every question passes")


def test_a_narrow_screen_needs_no_sideways_scrolling(browser_page):
    browser_page.set_viewport_size({"width": 360, "height": 700})
    browser_page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_large_run_shows_a_stated_sample_within_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "EACH", 2)
    run(tmp_path, prompts(20), shard_size=5)
    report = tmp_path / "out/report.html"
    cards = report.read_text().count("<article")
    assert 4 <= cards <= 8
    assert f"The other {20 - cards} prompts are not searched here" in report.read_text()
    monkeypatch.setattr(page, "MAX_BYTES", report.stat().st_size - 1)
    run(tmp_path, prompts(20))
    assert report.stat().st_size <= page.MAX_BYTES


def test_copying_gives_the_rewrite_whole(browser_page, reported):
    (rewrite,) = (
        r["optimized_prompt"] for r in rows(reported / "out", "results") if r["prompt"] == HOSTILE
    )
    card = browser_page.locator("article", has_text="onerror")
    card.get_by_role("button", name="Copy").click()
    expect(card.get_by_role("button")).to_have_text("Copied")
    assert browser_page.evaluate("navigator.clipboard.readText()") == rewrite
    assert card.locator(".text").all_text_contents() == [HOSTILE, rewrite]


def test_a_pattern_leads_to_its_cards_and_a_dot_to_its_candidate(browser_page):
    browser_page.locator("#patterns").get_by_role("link", name="omission").click()
    expect(browser_page.locator("article:visible")).to_have_count(3)
    card = browser_page.locator("article", has_text="horse")
    card.locator("summary").click()
    expect(card.locator(".candidates thead th")).to_have_count(4)
    expect(card.locator(".legend")).to_contain_text("Cluster 1")
    (dot := card.locator("svg a").last).press("Enter")
    expect(card.locator("tr:target td").first).to_have_text(dot.text_content().strip())


def test_a_card_says_why_and_shows_every_refused_candidate_by_its_change(tmp_path, tab):
    long = f"{FAULTY[:-1]}, {'over the wide and quiet land, ' * 20}today."
    script = Script(propose=lambda text, random: f"{text[:-1]} <lora:n{random.random()}>.")
    run(tmp_path, [long], script)
    refused = [row for row in rows(tmp_path / "out", "candidates") if row["rejection"]]
    card = opened(tab, tmp_path).locator("article")
    expect(card.locator(".reason")).to_contain_text(f"{len(refused)} refused by the guard")
    shown = card.locator("tr", has_text="refused").locator(".gist").all_text_contents()
    assert len(set(shown)) == len(refused) > 3
    assert max(map(len, shown)) < len(long) / 3


def test_an_evaluation_of_another_catalog_is_no_headline(tmp_path, tab):
    run(tmp_path, [FAULTY, TWO_FAULTS])
    genpilot.evaluate(tmp_path / "out", open_models=Script().open)
    expect(opened(tab, tmp_path).locator("#gain .big")).to_contain_text("+")
    run(tmp_path, [GOOD])
    expect(opened(tab, tmp_path).locator("#gain .big")).to_have_count(0)
    expect(tab.locator(".evaluation")).to_contain_text(re.compile("out of date.*3 prompts", re.S))


def test_a_baselines_card_claims_no_more_than_happened(tmp_path, tab):
    run(
        tmp_path,
        [GOOD],
        Script(p_yes=lambda text, *_: 0.6 if text == GOOD else 0.4),
        "rewrite-once",
    )
    expect(opened(tab, tmp_path).locator("article .tags")).to_contain_text(
        re.compile("rewritten.*scored lower.*60 → 40", re.S)
    )
    assert Method(takes_any=True).label("improved") == "rewritten"  # As format 1 has it.
    answers = iter([0.1, 0.1, 0.1, 0.9])
    (tmp_path / "n").mkdir()
    run(
        tmp_path / "n",
        [GOOD],
        Script(p_yes=lambda *_: next(answers, 0.5)),
        "best-of-n",
        search__seeds=4,
    )
    expect(opened(tab, tmp_path / "n").locator("article .tags")).to_contain_text(
        re.compile("best image kept.*first image 10, best image 90", re.S)
    )


def test_the_word_diff():
    assert word_diff("draw 2 red cats", "two red cats") == [
        (True, "draw 2 ", "two "),
        (False, "red cats", "red cats"),
    ]


@given(st.text("ab ,\n猫", max_size=20), st.text("ab ,\n猫", max_size=20))
def test_each_side_of_a_diff_is_its_text(old, new):
    runs = word_diff(old, new)
    assert ("".join(run.old for run in runs), "".join(run.new for run in runs)) == (old, new)
    assert gist(old, new) == runs
