import re

import pytest

import genpilot
from benchmarks.scripted import Script
from genpilot.analytics.forecast import forecast
from genpilot.io.launches import stored_terms
from genpilot.io.plan import read_launch
from genpilot.io.presence import SHIFTS, Shift
from genpilot.io.storage import Folder
from tests.support import FAULTY, GOOD, catalog, cli, prompts, settings

PRICES = {"image": 0.04, "agent": {"input": 2, "cached": 1, "output": 8}, "judge": {"input": 20}}


@pytest.fixture(scope="module")
def piloted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pilot")
    job = catalog(folder, prompts(60)), folder / "out", settings(prices=PRICES)
    return job, genpilot.run(*job, sample=20, open_models=Script().open)


def test_without_a_pilot_it_says_so_and_gives_the_budget(tmp_path):
    found = genpilot.estimate(
        catalog(tmp_path, prompts(100)), tmp_path / "out", settings(prices=PRICES)
    ).forecast
    assert "No random sample" in found.basis
    assert (found.tokens, found.hours, found.figures["Images"]) == (None, None, "100 to 1,800")
    assert found.figures["Money"].startswith("4.00 to 72.00 USD, and more")


def test_money_is_what_each_seat_charges(piloted):
    _, pilot = piloted
    judged = sum(
        used.requests for role, used in pilot.usage.items() if role in ("answer", "explain")
    )
    others = (
        pilot.spent.cost.requests - judged
    )  # Each has 100 tokens in, 60 of them cached, and 5 out.
    tokens = judged * 100 * 20 + others * (40 * 2 + 60 * 1 + 5 * 8)
    assert pilot.spent.money == pytest.approx(0.04 * pilot.spent.cost.images + tokens / 1e6)


def test_the_dry_run_the_status_and_the_report_agree(piloted):
    (path, out, chosen), pilot = piloted
    found = genpilot.estimate(path, out, chosen).forecast
    assert (found, found.prompts, found.pilot) == (pilot.ahead, 40, 20)
    said, page = cli("status", out).stdout, (out / "report.html").read_text()
    for name, figure in found.figures.items():
        assert re.match(r"[\d,.]+ to [\d,.]+", figure)
        assert (f"{name}: {figure}" in said, figure in page) == (True, True)


def test_the_forecast_holds_what_the_rest_costs_and_progress_starts_from_it(tmp_path):
    job = catalog(tmp_path, prompts(60)), tmp_path / "out", settings(prices=PRICES)
    pilot, seen = genpilot.run(*job, sample=20, open_models=Script().open), []
    whole = genpilot.run(
        *job, open_models=Script().open, on_progress=lambda progress, _: seen.append(progress.left)
    )
    ahead, before, after = pilot.ahead, pilot.spent, whole.spent
    assert ahead.images.low < after.cost.images - before.cost.images < ahead.images.high <= 40 * 24
    assert ahead.tokens.low < after.cost.tokens - before.cost.tokens < ahead.tokens.high
    assert ahead.money.low < after.money - before.money < ahead.money.high
    assert (seen[0].images, seen[-1].prompts, whole.ahead) == (ahead.images, 0, None)


def test_hours_run_from_full_workers_to_the_pilots_pace(tmp_path):
    job = catalog(tmp_path, prompts(2)), tmp_path / "out", settings(prices={"hour": 2})
    genpilot.run(*job, open_models=Script().open)
    folder = Folder(job[1])
    folder.remove(SHIFTS)
    quarter_full = Shift(seconds=3_600, prompt_seconds=12 * 3_600, images=100)
    folder.create(f"{SHIFTS}/a.json", quarter_full.model_dump_json().encode())
    terms = stored_terms(folder).model_copy(update={"workers": 5})
    found = forecast(folder, terms, 1_000, 57, {1: read_launch(folder, 1)})
    assert found.hours == pytest.approx((found.images.low / 400 / 5, found.images.high / 100 / 5))
    assert found.money == pytest.approx(found.hours.times(2 * 5))


def test_the_first_rows_of_a_catalog_say_nothing_of_the_rest(tmp_path):
    texts = [f"{text[:-1]}, take t{n}." for text in (GOOD, FAULTY) for n in range(10)]
    job = catalog(tmp_path, texts), tmp_path / "out", settings()
    ahead = genpilot.run(*job, limit=10, open_models=Script().open).ahead
    assert (ahead.pilot, ahead.tokens, ahead.images) == (0, None, (10, 240))
    assert genpilot.estimate(*job).forecast == ahead


def test_a_sample_of_one_catalog_says_nothing_of_another(piloted, tmp_path):
    (_, out, chosen), _ = piloted
    assert genpilot.estimate(catalog(tmp_path, prompts(90)), out, chosen).forecast.pilot == 0
