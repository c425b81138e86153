"""Gather the report's figures, and render it."""

from collections.abc import Mapping

import pyarrow as pa

from genpilot.analytics.summary import Summary
from genpilot.evaluation.figures import outdated, read_evaluation
from genpilot.evaluation.tables import EVALUATIONS, evaluation_ids
from genpilot.io.database import Database
from genpilot.io.manifest import read_manifest
from genpilot.io.pilots import taught
from genpilot.io.storage import Folder
from genpilot.report.cards import Method
from genpilot.report.gallery import EACH, gallery
from genpilot.report.rendering import HERE, environment, script

REPORT = "report.html"
MAX_BYTES = 19_000_000


def write_report(
    database: Database, folder: Folder, stats: Mapping[str, pa.Table], summary: Summary
) -> None:
    manifest, method = read_manifest(folder), Method.of(folder)
    cards = gallery(database, folder, method)
    evaluations = [folder / f"{EVALUATIONS}/{name}" for name in evaluation_ids(folder)]
    ((prompts,),) = database.sql("SELECT count(DISTINCT key) FROM catalog").fetchall()
    values = {
        "name": folder.name,
        "settings": manifest and manifest.settings,
        "method": method,
        "summary": summary,
        "statuses": {method.label(status): rows for status, rows in summary.rows.items()},
        "playbook": taught(folder) if method.draws else None,
        "evaluations": [(read_evaluation(own), outdated(database, own)) for own in evaluations],
        "patterns": stats["error_patterns"].to_pylist(),
        "rounds": stats["score_by_round"].to_pylist(),
        "prompts": prompts,
        "each": EACH,
        "script": script(HERE / "report.js"),
    }
    template = environment().get_template("report.html.jinja")
    while len(page := template.render(values, cards=cards).encode()) > MAX_BYTES and len(cards) > 1:
        cards = cards[::2]
    folder.replace(REPORT, page)
