"""Gather the page's figures and render it. Jinja escapes every value, so text stays text."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from scipy.special import expit

from genpilot.analytics.evaluation.figures import read_evaluation
from genpilot.analytics.report.gallery import EACH, gallery
from genpilot.analytics.summary import Summary
from genpilot.io.database import Database
from genpilot.io.evaluations import EVALUATIONS, evaluation_ids
from genpilot.io.manifest import read_manifest
from genpilot.io.storage import Folder
from genpilot.records import Usage

REPORT = "report.html"
HERE = Path(__file__).parent
MAX_BYTES = 19_000_000


def write_report(
    database: Database, folder: Folder, stats: Mapping[str, pa.Table], summary: Summary
) -> None:
    jinja = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "count": "{:,}".format,
        "chance": expit,
        "words": lambda name: name.replace("_", " "),
    }
    script = (HERE / "report.js").read_text("utf-8")
    manifest = read_manifest(folder)
    cards, results = gallery(database, folder, manifest.settings if manifest else {})
    values = {
        "name": folder.root.rpartition("/")[2],
        "settings": manifest and manifest.settings,
        "summary": summary,
        "cost": sum(summary.usage.values(), Usage()),
        "tactics": stats["playbook"].to_pylist(),
        "evaluations": [
            read_evaluation(folder / f"{EVALUATIONS}/{name}") for name in evaluation_ids(folder)
        ],
        "patterns": stats["error_patterns"].to_pylist(),
        "rounds": stats["score_by_round"].to_pylist(),
        "results": results,
        "each": EACH,
        "script": script,
        # The page's policy lets this one script run, and nothing else run or load.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    template = jinja.get_template("report.html.jinja")
    while len(page := template.render(values, cards=cards).encode()) > MAX_BYTES and len(cards) > 1:
        cards = cards[::2]
    folder.replace(REPORT, page)
