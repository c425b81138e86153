import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from genpilot.analytics.report import gallery, page
from genpilot.analytics.report.gallery import word_diff
from tests.support import FAULTY, GOOD, TWO_FAULTS, prompts, run

HOSTILE = "A tricky kite \"'></script><script>document.title = 'ran'</script><img src=x onerror=alert(1)>."
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser_page(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    folder = tmp_path_factory.mktemp("report")
    run(folder, [FAULTY, GOOD, TWO_FAULTS, HOSTILE, "<b>" * 3_000])
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        opened.heard = []
        for event in ("request", "dialog", "console", "pageerror"):
            opened.on(event, opened.heard.append)
        opened.goto((folder / "out/report.html").as_uri())
        yield opened


def test_the_page_loads_nothing_and_text_stays_text(browser_page):
    assert [event.url for event in browser_page.heard] == [browser_page.url]
    assert browser_page.title() == "GenPilot: out"
    expect(browser_page.locator("script")).to_have_count(1)
    expect(browser_page.locator(".diff", has_text=HOSTILE[:-1])).to_have_count(1)
    assert browser_page.evaluate(
        "[...document.images].every(image => image.src.startsWith('data:'))"
    )


def test_the_headline_has_statuses_gain_and_cost(browser_page):
    expect(browser_page.locator("#statuses")).to_contain_text(
        re.compile(r"3 of 5 improved.*1 failed", re.S)
    )
    expect(browser_page.locator("#gain")).to_contain_text("too small for an audit")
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
    assert (
        len({caption.split()[-1] for caption in shown.locator("figcaption").all_inner_texts()}) == 1
    )
    expect(shown.locator(".fixed")).to_have_count(2)
    shown.locator("summary").click()
    expect(shown.locator("svg")).to_be_visible()
    expect(shown).to_contain_text("Memory: Every question passes")


def test_a_narrow_screen_needs_no_sideways_scrolling(browser_page):
    browser_page.reload()
    browser_page.set_viewport_size({"width": 360, "height": 700})
    browser_page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_large_run_shows_a_stated_sample_within_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "EACH", 2)
    run(tmp_path, prompts(20), shard_size=5)
    report = tmp_path / "out/report.html"
    cards = report.read_text().count("<article")
    assert 4 <= cards <= 6
    assert "The sample is drawn from" in report.read_text()
    monkeypatch.setattr(page, "MAX_BYTES", report.stat().st_size - 1)
    run(tmp_path, prompts(20))
    assert report.stat().st_size <= page.MAX_BYTES


def test_the_word_diff():
    assert word_diff("draw 2 red cats", "two red cats") == [
        ("del", "draw 2 "),
        ("ins", "two "),
        ("same", "red cats"),
    ]
