"""The review's pages. Their address holds a secret, which no other site or user has.

A cookie would not do: a browser sends it to every port of the machine, whoever listens there.
"""

import secrets
import tempfile
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

from flask import Flask, Response, abort, request, send_file
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import BadRequest, HTTPException

from genpilot.analytics.reviewed import WORDS
from genpilot.configs.settings import MAX_PROMPT_LENGTH
from genpilot.export.catalog import export_catalog
from genpilot.io.decisions import Decision
from genpilot.io.shards import rows_by_key
from genpilot.io.tables import Row
from genpilot.ports import GenPilotError
from genpilot.report.cards import Card
from genpilot.report.gallery import SIDES
from genpilot.report.rendering import environment, script
from genpilot.review.desk import Desk
from genpilot.review.index import Query

HERE = Path(__file__).parent
SCRIPT = script(HERE / "review.js")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self' data:; connect-src 'self'; style-src 'unsafe-inline'; "
        f"script-src 'sha256-{SCRIPT.hash}'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
LOOPBACK = ["127.0.0.1", "localhost"]


class Action(BaseModel, extra="forbid"):
    key: str
    action: Literal["accept", "original", "runner_up", "edit", "clear"]
    candidate: int | None = None
    text: str = ""


def create_app(desk: Desk) -> Flask:
    app, jinja, root = Flask(__name__, static_folder=None), environment(HERE), desk.root
    app.config.update(TRUSTED_HOSTS=LOOPBACK, MAX_CONTENT_LENGTH=2**20)

    def link(query: Query, **changes: object) -> str:
        given = (query.model_dump(exclude_defaults=True) | {"start": 0} | changes).items()
        return f"{root}?{urlencode([(name, value) for name, value in given if value])}".rstrip("?")

    def render(name: str, **values: Any) -> str:
        shared = {"root": root, "link": link, "Query": Query, "reviewed": desk.reviewed()}
        shared |= {"name": desk.folder.name, "script": SCRIPT}
        return jinja.get_template(name).render(
            shared, index=desk.index, method=desk.method, **values
        )

    def found(key: str) -> Row:
        return desk.index.find(key) or abort(404, "This prompt is no longer in the catalog.")

    def changed(key: str) -> dict[str, Any]:
        row = found(key)
        parts = {
            "key": key,
            "link": f"{root}row/{row['number']}",
            "tally": render("tally.html.jinja"),
        }
        return parts | {"body": render("body.html.jinja", card=desk.cards([row])[0])}

    @app.before_request
    def admit() -> None:
        if not secrets.compare_digest(f"{request.path}/".encode()[: len(root)], root.encode()):
            abort(403, "Open the address that 'genpilot review' printed. It is new at each start.")
        if request.method == "POST" and request.origin not in (None, request.host_url.rstrip("/")):
            abort(403, "Another site may not decide here.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")  # So that Back shows decisions.
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(ValidationError)
    @app.errorhandler(GenPilotError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> Response:
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            error = BadRequest(f"Bad {'.'.join(map(str, first['loc']))}: {first['msg']}.")
        if isinstance(error, HTTPException):
            return Response(error.description, error.code, mimetype="text/plain")
        return Response(
            str(error), 500 if isinstance(error, OSError) else 400, mimetype="text/plain"
        )

    @app.get(root)
    def rows() -> str:
        page = desk.index.page(query := Query.model_validate(request.args.to_dict()))
        entries = zip(page.rows, desk.cards(page.rows), strict=True)
        return render("list.html.jinja", query=query, page=page, entries=entries, decisions=WORDS)

    @app.get(f"{root}row/<int(max={2**62}):number>")
    def one_row(number: int) -> str:
        rows = desk.index.rows([number]) or abort(404, f"The catalog has no row {number}.")
        return render("row.html.jinja", row=rows[0], card=desk.cards(rows, ["memory"])[0])

    @app.get(f"{root}image/<key>/<any{SIDES}:kind>")
    def image(key: str, kind: str) -> Response:
        shard = found(key)["shard"] or abort(404)
        row = next(rows_by_key(desk.folder, "images", {key: shard}, kind=[kind]), None) or abort(
            404
        )
        headers = {"Cache-Control": "private, max-age=86400"}
        return Response(row["image"]["bytes"], mimetype="image/png", headers=headers)

    @app.post(f"{root}decide")
    def decide() -> dict[str, Any]:
        action = Action.model_validate(request.get_json())
        desk.decide(_decision(action, desk.cards([found(action.key)])[0]))
        return changed(action.key)

    @app.post(f"{root}undo")
    def undo() -> dict[str, Any]:
        return changed(desk.undo() or abort(409, "There is nothing to undo."))

    @app.get(f"{root}export/<any(xlsx, csv, jsonl):kind>")
    def export(kind: str) -> Response:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, f"rewritten.{kind}")
            export_catalog(desk.folder, kind, str(path), ["reason", "faults", "decision"])
            return send_file(path.open("rb"), as_attachment=True, download_name=path.name)

    return app


def _decision(action: Action, card: Card) -> Decision:
    if action.action == "clear":
        return Decision(key=action.key)
    drawn = {row["candidate"]: row for row in card.tables["candidates"] if row["score"] is not None}
    if action.action == "accept" and not card.result:
        abort(409, "This prompt has not been searched, so there is nothing to accept.")
    # A text area changes line ends, and an edit that changes no word is none.
    same = (own for own in (card.prompt, card.rewrite) if own.split() == action.text.split())
    texts = {
        "accept": card.rewrite,
        "original": card.prompt,
        "edit": next(same, action.text.strip()),
    }
    if action.action == "runner_up":
        text = (drawn.get(action.candidate) or abort(404, "No such runner-up was drawn."))["text"]
    else:
        text = texts[action.action]
    if action.action == "edit" and not 0 < len(text) <= MAX_PROMPT_LENGTH:
        abort(400, f"A prompt has from 1 to {MAX_PROMPT_LENGTH:,} characters.")
    score = next((row["score"] for row in drawn.values() if row["text"] == text), None)
    return Decision.of(action.key, text, card.prompt, card.rewrite if card.result else None, score)
