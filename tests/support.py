"""Ways to run the product on scripted models, and checks that hold for every output folder."""

import asyncio
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import genpilot
from benchmarks.scripted import STAND_INS, Script, field_of
from genpilot.pipeline.single import MemoryJournal, lone_search
from genpilot.records import SearchState
from genpilot.search.optimize import optimize
from tests.forked import forked

ROOT = Path(__file__).parents[1]
GOOD = "A calm lake lies below the snowy mountains at dawn."
FAULTY = "A tricky kite flies high in the windy autumn sky."
TWO_FAULTS = f"{FAULTY} {GOOD} A tricky horse grazes in the tall grass of a field."
HOSTILE = "A tricky kite \"'></script><script>document.title = 'ran'</script><img src=x onerror=alert(1)>."


def settings(*presets, **values):
    """Keywords stand for settings, with `__` for the dot."""
    named = {key.replace("__", "."): value for key, value in values.items()}
    return genpilot.load_settings(presets, STAND_INS | named)


def search(prompt, script=None, *presets, **values):
    state = SearchState(prompt=prompt)
    carry_on(state, (script or Script()).models(), settings(*presets, **values))
    return state


def carry_on(state, models, chosen, journal=None):
    asyncio.run(optimize(lone_search(state, chosen, models, journal or MemoryJournal())))


class Unhelped(Script):
    """No instruction changes a prompt, so what is wrong is left to the refiner."""

    def say(self, request, turn, random):
        if request.role == "rewrite":
            return {"text": field_of(turn, "Text")}
        return super().say(request, turn, random)


def changed(summary):
    return summary.rows.get("improved", 0) + summary.rows.get("rewritten", 0)


def returned(state):
    return state.candidates[state.result.candidate].text


def requests_of(script, role):
    return [request for request in script.requests if request.role == role]


def by_length(scores):
    """A judge whose P(yes) depends on how many rounds of edits the text has had."""
    return lambda text, seed, question: scores[min(text.count(","), len(scores) - 1)]


def one_at_a_time(text, seed, question):
    """A judge of two questions: one round of edits repairs the first, and two repair both."""
    return 0.99 if text.count(",") > ("whole" in question) else 0.01


def prompts(count):
    """Distinct prompts, of which every other one is faulty."""
    return [f"{(FAULTY, GOOD)[n % 2][:-1]}, take t{n}." for n in range(count)]


def catalog(folder, texts, **columns):
    path = Path(folder) / "prompts.parquet"
    pq.write_table(pa.table({"prompt": pa.array(texts, pa.string()), **columns}), path)
    return path


def run(folder, texts, script=None, *presets, limit=None, sample=None, start_from=None, **values):
    """Run a catalog through Beam into `folder`/out."""
    return genpilot.run(
        catalog(folder, texts),
        Path(folder) / "out",
        settings(*presets, **values),
        limit=limit,
        sample=sample,
        start_from=start_from,
        open_models=(script or Script()).open,
    )


def rows(out, table):
    """A table as a user reads it, with a plain glob."""
    query = duckdb.connect().sql("FROM read_parquet(?)", params=[f"{out}/{table}/*.parquet"])
    return query.to_arrow_table().to_pylist()


def assert_consistent(out, texts):
    """Exactly one result for each prompt, and every table agrees with it."""
    results = rows(out, "results")
    assert sorted(result["prompt"] for result in results) == sorted(set(texts))
    candidates, scores, images = (rows(out, name) for name in ("candidates", "scores", "images"))
    text = {(row["key"], row["candidate"]): row["text"] for row in candidates}
    drawn = {(row["key"], row["candidate"], row["seed"]): row["image_id"] for row in scores}
    assert (len(text), len(drawn)) == (len(candidates), len(scores))
    for result in results:
        key = result["key"]
        assert text[key, result["candidate"]] == result["optimized_prompt"]
        assert sum(row["key"] == key for row in scores) == result["images"]
        kinds = [row["kind"] for row in images if row["key"] == key]
        assert kinds == ["before", "after"][: 1 + (result["candidate"] != 0)]
    assert all(drawn[r["key"], r["candidate"], r["seed"]] == r["image_id"] for r in images)
    assert all((row["key"], row["candidate"]) in text for row in rows(out, "memory") + scores)
    assert {row["key"] for row in rows(out, "errors")} <= {result["key"] for result in results}
    assert not list(Path(out).glob("_journal/*"))


def on_server(url):
    """Flags that put both models on a scripted server."""
    values = STAND_INS | {"agent.base_url": url, "generator.base_url": url}
    return [f"--set={key}={value}" for key, value in values.items()]


def command(*arguments):
    return [sys.executable, "-m", "genpilot", *map(str, arguments)]


def cli(*arguments, check=False, **options):
    """With `options` for `subprocess.run`, it starts from nothing, as a user's command does."""
    if not options:
        return forked(list(map(str, arguments)), check)
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, check=check, **options
    )
