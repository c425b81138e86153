"""The review in Chromium, served by the real command."""

import csv
import re
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2
import psutil
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import genpilot
from benchmarks.scripted import Script
from tests.support import HOSTILE, cli, command, rows, settings


@contextmanager
def reviewing(out):
    with subprocess.Popen(command("review", out), stdout=subprocess.PIPE, text=True) as server:
        try:
            server.url = server.stdout.readline().strip()
            yield server
        finally:
            server.kill()


@pytest.fixture
def review(out):
    with reviewing(out) as server:
        yield server


def shipped(out):
    return pq.read_table(out / "catalog.parquet").to_pylist()


def number(card):
    return int(card.get_attribute("id").removeprefix("row-")) - 1


def test_a_review_by_keyboard_from_the_first_page_to_the_export(out, review, tab, tmp_path):
    before, cards = shipped(out), tab.locator("article")
    tab.goto(review.url)
    places = [number(card) for card in cards.all()]
    chances = {row["prompt"]: row["p_better"] for row in rows(out, "results")}
    doubts = [chances[before[n]["prompt"]] for n in places if before[n]["status"] == "improved"]
    assert doubts == sorted(doubts)
    assert [before[n]["status"] for n in places[: len(doubts)]] == ["improved"] * 15

    tab.goto(f"{review.url}?q=take&status=improved&order=row")
    accepted, declined, second, edited, undone = (number(card) for card in cards.all()[:5])
    tab.keyboard.type("ao1e")
    expect(tab.locator("textarea:visible")).to_be_focused()
    tab.keyboard.type(" <b>mine</b>")
    tab.keyboard.press("Control+Enter")
    expect(cards.nth(4)).to_be_focused()
    tab.keyboard.type("ou")
    expect(cards.nth(4)).to_be_focused()
    expect(tab.locator("#tally")).to_contain_text(re.compile(r"4 decided.*1 of 4 \(25%\)", re.S))
    runner_up = cards.nth(2).locator(".chosen .text").text_content()
    expected = {
        accepted: (before[accepted]["optimized_prompt"], "improved", "accepted"),
        declined: (before[declined]["prompt"], "no_gain", "original"),
        second: (runner_up, "rewritten", "runner_up"),
        edited: (f"{before[edited]['optimized_prompt']} <b>mine</b>", "rewritten", "edited"),
        undone: (before[undone]["optimized_prompt"], "improved", None),
    }
    assert runner_up in {row["text"] for row in rows(out, "candidates")} - {
        before[second]["optimized_prompt"]
    }

    with tab.expect_download() as download:
        tab.get_by_role("link", name="csv").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        exported = list(csv.DictReader(file))
    review.send_signal(signal.SIGINT)
    assert review.wait(60) == 0
    for table in (exported, after := shipped(out)):
        found = {
            n: (table[n]["optimized_prompt"], table[n]["status"], table[n]["decision"] or None)
            for n in expected
        }
        assert found == expected
    assert (after[declined]["score_after"], after[edited]["score_after"]) == (
        before[declined]["score_before"],
        None,
    )
    assert tab.trouble == []
    assert all(url.startswith(review.url) for url in tab.requests)


def test_every_row_can_be_found_and_has_a_link_and_back_works(review, tab):
    cards, scope = tab.locator("article"), tab.locator("#scope")
    tab.goto(review.url)
    expect(scope).to_contain_text("1 to 20 of 31 rows")
    tab.keyboard.type("j" * 20)
    expect(scope).to_contain_text("21 to 31 of 31 rows")
    tab.keyboard.type("k")
    expect(cards.nth(19)).to_be_focused()
    for status, text in {
        "failed": "the limit is 8,000",
        "pending": "A late idea.",
        "empty": "S-003",
    }.items():
        tab.select_option("[name=status]", status)
        expect(cards).to_contain_text([text])
    tab.goto(review.url)
    tab.fill("[name=q]", "s-000 NORTH")
    tab.keyboard.press("Enter")
    expect(cards.locator(".original .text")).to_have_text([HOSTILE])
    expect(cards).to_contain_text(["<i>north</i>"])
    tab.get_by_role("link", name="Row 1").click()
    expect(tab.locator(".candidates")).to_be_visible()
    expect(tab.locator("article img")).to_have_count(2)
    tab.keyboard.type("a")
    expect(tab.locator(".decided")).to_be_visible()
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth)") == [64, 64]
    tab.go_back()
    expect(tab.locator("[name=q]")).to_have_value("s-000 NORTH")
    expect(cards.locator(".decided")).to_have_count(1)
    expect(tab.locator("script")).to_have_count(1)
    tab.goto(f"{review.url}?decision=accepted")
    expect(cards).to_have_count(2)  # Its duplicate too.
    tab.get_by_role("link", name="south").click()
    expect(scope).to_contain_text("of 30 rows in which shelf is “south”")
    assert (tab.title(), tab.trouble) == ("Review: out", [])


def test_keys_reach_the_card_in_view_and_quick_typing_reaches_the_editor(review, tab):
    tab.goto(review.url)
    tab.mouse.wheel(0, 2_500)
    expect(tab.locator("article").first).not_to_have_class("current")
    expect(tab.locator("article.current")).to_be_in_viewport()
    held = []
    tab.route("**/decide", lambda route: held.append(route))
    tab.keyboard.type("ae on a boat")
    while not held:
        tab.evaluate("0")
    held[0].continue_()
    expect(tab.locator("textarea:visible")).to_have_value(re.compile(r"\. on a boat$"))
    expect(tab.locator("#tally")).to_contain_text("1 decided")
    expect(tab.locator("article.current .actions")).to_be_hidden()


def test_decisions_by_touch_survive_a_kill(out, tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    with reviewing(out) as server:
        tab.goto(f"{server.url}?order=row")
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        tab.get_by_role("button", name="Keep original").first.tap()
        expect(tab.locator("#tally")).to_contain_text("1 decided")
    tab.get_by_role("button", name="Undo").tap()
    expect(tab.locator("#trouble")).to_contain_text("Not saved")
    tab.goto("about:blank")
    cli("report", out)
    assert shipped(out)[0]["optimized_prompt"] == HOSTILE
    with reviewing(out) as server:
        tab.goto(f"{server.url}row/1")
        expect(tab.locator(".decided")).to_contain_text("original kept")


def test_decisions_follow_their_prompts_into_another_catalog(out, review):
    key = next(row["key"] for row in rows(out, "results") if row["prompt"] == HOSTILE)
    httpx2.post(
        f"{review.url}decide", json={"key": key, "action": "original"}, timeout=60
    ).raise_for_status()
    review.kill()
    (path := out.with_name("new.txt")).write_text(f"A tricky horse runs.\n{HOSTILE}\n")
    genpilot.run(path, out, settings(), open_models=Script().open)
    assert [(row["status"], row["decision"]) for row in shipped(out)] == [
        ("improved", None),
        ("no_gain", "original"),
    ]


def test_it_is_closed_to_other_sites_and_users_and_refuses_bad_requests(out, review):
    def status(method, url, **options):
        return httpx2.request(method, url, timeout=60, trust_env=False, **options).status_code

    url, key = review.url, rows(out, "results")[0]["key"]
    site, good = f"http://{urlsplit(url).netloc}", {"key": key, "action": "original"}
    assert status("GET", url) == 200
    assert {c.laddr.ip for c in psutil.Process(review.pid).net_connections()} == {"127.0.0.1"}
    assert [status("GET", f"{site}{path}") for path in ("/", "/row/1", "/é/")] == [403] * 3
    assert status("GET", url, headers={"Host": "elsewhere.example"}) == 400
    assert status("POST", f"{site}/decide", json=good) == 403
    assert (
        status("POST", f"{url}decide", json=good, headers={"Origin": "http://elsewhere.example"})
        == 403
    )
    assert status("POST", f"{url}decide", data=good) == 415
    assert status("POST", f"{url}decide", json={"key": key, "action": "edit", "text": " "}) == 400
    assert status("POST", f"{url}decide", json=good | {"key": "gone"}) == 404
    assert [status("GET", f"{url}{path}") for path in ("row/999", "?order=1;--", "?q='%25")] == [
        404,
        400,
        200,
    ]
    assert not (out / "decisions").exists()
